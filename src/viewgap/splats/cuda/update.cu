// Stage 7: from each splat's sums to its Gaussian's gradients, and on into Adam without a trip
// through memory. A warp takes a group of 32 Gaussians. The colours' step is left to backlog.cuh.
#include "backlog.cuh"
#include "geometry.cuh"
#include "sums.cuh"

// ScreenGradients in backend.py.
struct Screen {
    float *norm, *absolute, *views;
};

// What the blends have left.
struct Drawn {
    const u32* seen_groups;
    const Splat* splats;
    i64* totals;
    const float* size;
};

// A group's gradients, in shared memory.
struct alignas(16) Gradients {
    float floats[group_offset(PARAMETERS)];

    __device__ float* of(int parameter) { return floats + group_offset(parameter); }
    __device__ float* own(int parameter) { return of(parameter) + lane() * width_of(parameter); }
};

// Fills in all but the colours' gradients, and adds to the screen statistics, if there are any.
// Says whether this lane's Gaussian was drawn, and if so gives the gradient by its colour.
__device__ inline bool shape_gradients(const Frame& frame, const Tensors& gaussians, const float* filter_3d,
                                       int group, int members, const Drawn& from, const Screen& screen,
                                       Gradients& gradients, Vector& by_colour) {
    size_t i = size_t(group) * WARP + lane();
    bool seen = from.seen_groups[group] >> lane() & 1;
    float sums[SUMS];
    bool drawn = seen && take_sums(from.totals, i, from.size, sums);
    if (seen && screen.views) atomicAdd(screen.views + i, 1.f);
    u32 drawn_lanes = __ballot_sync(ALL_LANES, drawn);
    if (frame.sh_degree && drawn_lanes)
        stage_rest(gradients.of(SH_REST), gaussians.of[SH_REST], group, members, drawn_lanes);

    GeometryGradient by = {};
    by_colour = {};
    if (drawn) {
        Vector colour = vector_at(from.splats[i].colour), mean = vector_at(gaussians.of[MEANS] + 3 * i);
        by_colour = {colour.x > 0 ? sums[RED] : 0, colour.y > 0 ? sums[GREEN] : 0, colour.z > 0 ? sums[BLUE] : 0};
        by = geometry_backward(geometry_of(frame, gaussians, filter_3d, i), frame, sums);
        by.mean = by.mean + direction_backward(frame, mean, by_colour, gradients.own(SH_REST));
        if (frame.dropout_rate) by.opacity_logit *= dropout_slope(frame, gaussians.of[OPACITY_LOGITS][i]);
        float x = by.screen_x * frame.width / 2, y = by.screen_y * frame.height / 2;
        // Only this lane adds here; an atomic just saves it from waiting for the old value.
        if (screen.norm) atomicAdd(screen.norm + i, sqrtf(x * x + y * y));
#if WITH_DEPTH
        float absolute = (sums[ABSOLUTE_X] * frame.width + sums[ABSOLUTE_Y] * frame.height) / 2;
#else
        float absolute = sums[ABSOLUTE];
#endif
        if (screen.absolute) atomicAdd(screen.absolute + i, absolute);
    }
    store(gradients.own(MEANS), by.mean);
    store(gradients.own(LOG_SCALES), by.log_scales);
    *reinterpret_cast<float4*>(gradients.own(QUATS)) = by.quat;
    *gradients.own(OPACITY_LOGITS) = by.opacity_logit;
    return drawn;
}

template <typename T>
__device__ inline void learn_round(const Frame& frame, const Optimised& state, const Backlog& backlog, int group,
                                   int members, int round, Gradients* gradients, bool carries) {
    Piece<T> pieces[SH_DC];
#pragma unroll
    for (int p = 0; p < SH_DC; p++) pieces[p].load(state, group, members, p, round);
#pragma unroll
    for (int p = 0; p < SH_DC; p++) {
        pieces[p].learn(frame, group, gradients ? gradients->of(p) : nullptr, backlog.carried, carries);
        pieces[p].save(state, group);
    }
}

// Adam for all but the colours. Null `gradients` are all zero.
__device__ inline void learn_shapes(const Control* control, const Optimised& state, const Backlog& backlog,
                                    int group, int members, Gradients* gradients) {
    __syncwarp();
    bool carries = backlog.carries(group, control->begun - 1);
    if (members == WARP) return learn_round<float4>(control->frame, state, backlog, group, WARP, 0, gradients, carries);
#pragma unroll 1
    for (int round = 0; round < width_of(QUATS); round++)
        learn_round<float>(control->frame, state, backlog, group, members, round, gradients, carries);
}

// Updates the groups that have a Gaussian in view. `coast` updates the others.
extern "C" __global__ void __launch_bounds__(GROUP_WARPS * WARP, UPDATE_BLOCKS)
update(const Control* control, Optimised state, const float* filter_3d, int count, Drawn from, Screen screen,
       Backlog backlog) {
    __shared__ Gradients shared[GROUP_WARPS];
    int group = warp_in_grid(), members = members_of(group, count);
    if (control->halted || members <= 0 || !from.seen_groups[group]) return;
    const Frame& frame = control->frame;
    size_t i = size_t(group) * WARP + lane();
    Gradients& gradients = shared[warp_in_block()];
    Vector by_colour;
    bool drawn = shape_gradients(frame, state.values, filter_3d, group, members, from, screen, gradients, by_colour);

    if (drawn || (frame.view_penalty && lane() < members)) {
        keep_mean(state, backlog, i);
        store(backlog.pending[i].by_colour, by_colour);
    }
    u32 drawn_lanes = __ballot_sync(ALL_LANES, drawn);
    if (lane() == 0) backlog.arrears[group].drawn = drawn_lanes;
    learn_shapes(control, state, backlog, group, members, &gradients);
}

// A group that is out of view moves by momentum and penalties alone. That needs nothing from the
// image and only memory bandwidth, so it runs beside the blends.
extern "C" __global__ void __launch_bounds__(WARP)
coast(const Control* control, Optimised state, Backlog backlog, int count, const u32* seen_groups) {
    if (control->halted) return;
    each_due_group(count, [&](int group) { return !seen_groups[group]; }, [&](int group) {
        int members = members_of(group, count);
        bool waits = control->frame.view_penalty && backlog.arrears[group].since < control->begun;
        if (waits && lane() < members) keep_mean(state, backlog, size_t(group) * WARP + lane());
        learn_shapes(control, state, backlog, group, members, nullptr);
    });
}

// Writes the gradients out, and updates nothing. With `arrears` they are a virtual view's, for its step
// to carry into Adam: they get the frame's weight here, and only the groups in view are written.
extern "C" __global__ void __launch_bounds__(GROUP_WARPS * WARP)
write_gradients(const Control* control, Tensors gaussians, const float* filter_3d, int count, Drawn from,
                Screen screen, Tensors out, Arrears* arrears) {
    __shared__ Gradients shared[GROUP_WARPS];
    int group = warp_in_grid(), members = members_of(group, count);
    if (control->halted || members <= 0 || (arrears && !from.seen_groups[group])) return;
    const Frame& frame = control->frame;
    Gradients& gradients = shared[warp_in_block()];
    Vector by_colour;
    if (shape_gradients(frame, gaussians, filter_3d, group, members, from, screen, gradients, by_colour)) {
        Vector mean = vector_at(gaussians.of[MEANS] + place_of(MEANS, group, 3 * lane()));
        rest_backward(frame, mean, by_colour, gradients.own(SH_REST));
    } else {
        clear_rest(gradients.own(SH_REST));
    }
    store(gradients.own(SH_DC), SH_DC_BASIS * by_colour);
    __syncwarp();
    float weight = arrears ? frame.weight : 1;
#pragma unroll
    for (int p = 0; p < PARAMETERS; p++)
        for (int i = lane(); i < members * width_of(p); i += WARP)
            out.of[p][place_of(p, group, i)] = weight * gradients.of(p)[i];
    if (arrears && lane() == 0) arrears[group].carries = 1;
}
