// Adam for colours, deferred but never skipped. SH has 48 of a Gaussian's 59 parameters and no say in
// whether it is seen, so a group's steps wait until it is next in view, and are then all taken in
// registers. The same operations in the same order give the same bytes as taking each on time.
// Only the first of the waiting steps can have a gradient, since a group catches up whenever it is seen.
#pragma once
#include "adam.cuh"

// The steps that a group's colours have yet to take.
struct Arrears {
    int since;     // the first of them, counted within the batch
    u32 drawn;     // the lanes that have a `Pending` gradient in that step
    int carries;   // whether the group has `carried` gradients in that step
};

// All that SH's gradient needs of a step. Under a view penalty every Gaussian has its mean here.
struct Pending {
    float mean[3], by_colour[3];
};

// Backlog in backlog.py. All null outside training.
struct Backlog {
    const Frame* frames;
    Arrears* arrears;
    Pending* pending;
    Tensors carried;  // from the step's virtual view

    __device__ bool carries(int group, int step) const {
        return carried.of[MEANS] && arrears[group].carries && arrears[group].since == step;
    }
};

// A group's colours in shared memory: first their gradients, and then their values.
struct alignas(16) Colours {
    float dc[3 * WARP], rest[GROUP_REST];

    __device__ float* of(int parameter) { return parameter == SH_DC ? dc : rest; }
    __device__ float* own_dc() { return dc + 3 * lane(); }
    __device__ float* own_rest() { return rest + REST_WIDTH * lane(); }
};

// For the colours' step, which is taken when the mean has moved on.
__device__ inline void keep_mean(const Optimised& state, const Backlog& backlog, size_t i) {
    store(backlog.pending[i].mean, vector_at(state.values.of[MEANS] + 3 * i));
}

// The view penalty's gradient by the colour that the other camera sees. See forces.py.
__device__ inline Vector view_penalty_backward(const Frame& frame, Vector mean, const float* rest) {
    Vector change = {};
    each_harmonic(direction_to(mean, frame.other_centre), frame.sh_degree,
                  [&](int k, float value, Vector) { change = change + value * vector_at(rest + 3 * k); });
    each_harmonic(direction_to(mean, frame.centre), frame.sh_degree,
                  [&](int k, float value, Vector) { change = change - value * vector_at(rest + 3 * k); });
    auto sign = [](float x) { return float((x > 0) - (x < 0)); };
    return frame.view_penalty * Vector{sign(change.x), sign(change.y), sign(change.z)};
}

__device__ inline void pending_gradients(const Frame& frame, const Pending* pending, const float* sh_rest,
                                         size_t group, int members, u32 drawn_lanes, Colours& colours) {
    bool drawn = drawn_lanes >> lane() & 1, penalised = frame.view_penalty && lane() < members;
    Vector mean = {}, by_colour = {}, by_other = {};
    if (drawn || penalised) mean = vector_at(pending[group * WARP + lane()].mean);
    if (drawn) by_colour = vector_at(pending[group * WARP + lane()].by_colour);
    float* rest = colours.own_rest();
    if (frame.view_penalty) stage_rest(colours.rest, sh_rest, group, members, ALL_LANES);
    if (penalised) by_other = view_penalty_backward(frame, mean, rest);

    store(colours.own_dc(), SH_DC_BASIS * by_colour);
    if (drawn || penalised) rest_backward(frame, mean, penalised ? by_colour - by_other : by_colour, rest);
    else clear_rest(rest);
    if (penalised)
        each_harmonic(direction_to(mean, frame.other_centre), frame.sh_degree, [&](int k, float value, Vector) {
            store(rest + 3 * k, vector_at(rest + 3 * k) + value * by_other);
        });
    __syncwarp();
}

// Takes the steps for COUNT rounds of `sh_rest` from `round` on, and WITH_DC for that round of `sh_dc` too.
template <typename T, int COUNT, bool WITH_DC>
__device__ inline void replay(const Optimised& state, const Backlog& backlog, size_t group, int members,
                              Arrears arrears, int now, int round, bool has_gradients, Colours& colours) {
    Piece<T> pieces[COUNT + WITH_DC];
#pragma unroll
    for (int k = 0; k < COUNT; k++) pieces[k].load(state, group, members, SH_REST, round + k);
    if constexpr (WITH_DC) pieces[COUNT].load(state, group, members, SH_DC, round);
#pragma unroll
    for (Piece<T>& piece : pieces)
        piece.learn(backlog.frames[arrears.since], group, has_gradients ? colours.of(piece.parameter) : nullptr,
                    backlog.carried, arrears.carries);
#pragma unroll 1
    for (int step = arrears.since + 1; step < now; step++) {
#pragma unroll
        for (Piece<T>& piece : pieces) piece.descend(backlog.frames[step], {});
    }
#pragma unroll
    for (Piece<T>& piece : pieces) {
        piece.save(state, group);
        if (piece.exists) piece.in(colours.of(piece.parameter)) = piece.value;
    }
}

// Starts a group's coefficients on their way to the cache, so that no round of `replay` waits for memory.
__device__ inline void prefetch_rest(const Optimised& state, size_t group, int members) {
#ifdef __CUDA_ARCH__
    constexpr int LINE_FLOATS = 32;
    auto prefetch = [&](const Tensors& tensors) {
        const float* slice = tensors.of[SH_REST] + place_of(SH_REST, group, 0);
        for (int i = lane() * LINE_FLOATS; i < members * REST_WIDTH; i += WARP * LINE_FLOATS)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(slice + i));
    };
    prefetch(state.values), prefetch(state.first_moments), prefetch(state.second_moments);
#endif
}

// Takes a group's steps before step `now`, of which there is at least one. Leaves its values in `colours`.
__device__ inline void catch_up(const Optimised& state, const Backlog& backlog, size_t group, int members,
                                Arrears arrears, int now, Colours& colours) {
    prefetch_rest(state, group, members);
    const Frame& first = backlog.frames[arrears.since];
    bool has_gradients = arrears.drawn || first.view_penalty;
    if (has_gradients)
        pending_gradients(first, backlog.pending, state.values.of[SH_REST], group, members, arrears.drawn, colours);
    if (members == WARP) {
        replay<float4, QUADS_AT_ONCE, true>(state, backlog, group, WARP, arrears, now, 0, has_gradients, colours);
#pragma unroll 1
        for (int round = QUADS_AT_ONCE; 4 * round < REST_WIDTH; round += QUADS_AT_ONCE)
            replay<float4, QUADS_AT_ONCE, false>(state, backlog, group, WARP, arrears, now, round, has_gradients, colours);
    } else {
#pragma unroll 1
        for (int round = 0; round * WARP < members * max(REST_WIDTH, 3); round++)
            replay<float, 1, true>(state, backlog, group, members, arrears, now, round, has_gradients, colours);
    }
    __syncwarp();
    if (lane() == 0) backlog.arrears[group] = {now, 0, 0};
}
