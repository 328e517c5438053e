// Stage 1, continued: colour the Gaussians that are in view. Binning and sorting need no colours, so
// in training this runs beside them.
#include "activated.cuh"
#include "backlog.cuh"

#if ACTIVATED
struct Staged {
    float colours[GROUP_COLOURS];
};

__device__ inline void stage(Staged& staged, const Control*, const Optimised& state, const Backlog&, int group,
                             int, u32 seen_lanes) {
    stage_colours(staged.colours, state.values.of[COLOURS], group, seen_lanes);
}

__device__ inline Vector own_colour(Staged& staged, const Frame& frame, Vector mean, bool) {
    const float* own = staged.colours + lane() * STAGED_WIDTH;
    Vector first = vector_at(own);
    return frame.sh_degree == NOT_HARMONICS ? first : colour_of(frame, mean, first, own + 3, frame.sh_degree);
}
#else
using Staged = Colours;

__device__ inline void stage(Staged& staged, const Control* control, const Optimised& state,
                             const Backlog& backlog, int group, int members, u32 seen_lanes) {
    int now = control->begun - 1;
    Arrears arrears = backlog.arrears ? backlog.arrears[group] : Arrears{now};
    if (arrears.since < now) return catch_up(state, backlog, group, members, arrears, now, staged);
    Vector dc = {};
    if (seen_lanes >> lane() & 1) dc = vector_at(state.values.of[SH_DC] + place_of(SH_DC, group, 3 * lane()));
    if (control->frame.sh_degree) stage_rest(staged.rest, state.values.of[SH_REST], group, members, seen_lanes);
    store(staged.own_dc(), dc);
}

__device__ inline Vector own_colour(Staged& staged, const Frame& frame, Vector mean, bool diffuse) {
    return colour_of(frame, mean, vector_at(staged.own_dc()), staged.own_rest(), diffuse ? 0 : frame.sh_degree);
}
#endif

// Brings every group up to date. If `finished`, the current step is over and counts too.
extern "C" __global__ void __launch_bounds__(WARP, SHADE_BLOCKS)
settle(const Control* control, Optimised state, Backlog backlog, int count, int finished) {
    __shared__ Colours colours;
    if (control->halted && !finished) return;
    int now = control->begun - (finished && !control->halted ? 0 : 1);
    each_due_group(count, [&](int group) { return backlog.arrears[group].since < now; }, [&](int group) {
        catch_up(state, backlog, group, members_of(group, count), backlog.arrears[group], now, colours);
    });
}

// A group that is out of view needs nothing from the image, so it can take even the current step beside
// the blends, and does once it is `lag` steps behind. A view penalty leaves a gradient in every step, of
// which only one can wait. So then each group takes two steps at every other, and half of them at a time.
// `coast` must follow.
extern "C" __global__ void __launch_bounds__(WARP, SHADE_BLOCKS)
anticipate(const Control* control, Optimised state, Backlog backlog, int count, const u32* seen_groups, int lag) {
    __shared__ Colours colours;
    if (control->halted) return;
    int now = control->begun - 1;
    bool penalised = control->frame.view_penalty;
    auto is_due = [&](int group) {
        // `coast` has yet to read what a group carries.
        if (seen_groups[group] || backlog.carries(group, now)) return false;
        bool has_turn = penalised && (group / gridDim.x + now) % 2;
        return has_turn || backlog.arrears[group].since <= now - (penalised ? 1 : lag);
    };
    each_due_group(count, is_due, [&](int group) {
        int members = members_of(group, count);
        Arrears arrears = backlog.arrears[group];
#pragma unroll 1
        for (int until = penalised && arrears.since < now ? now : now + 1; until <= now + 1; until++) {
            if (penalised && until > now && lane() < members) keep_mean(state, backlog, size_t(group) * WARP + lane());
            catch_up(state, backlog, group, members, arrears, until, colours);
            arrears = {until, 0, 0};
        }
    });
}

// `diffuse` leaves out what depends on the view.
extern "C" __global__ void __launch_bounds__(WARP, SHADE_BLOCKS)
shade(const Control* control, Optimised state, Backlog backlog, int count, const u32* __restrict__ seen_groups,
      int capacity, int diffuse, Splat* __restrict__ splats) {
    __shared__ Staged staged;
    // Not `halted`, which `claim` may be setting at this moment.
    if (control->pairs > u64(capacity)) return;
    each_due_group(count, [&](int group) { return seen_groups[group] != 0; }, [&](int group) {
        size_t i = size_t(group) * WARP + lane();
        u32 seen_lanes = seen_groups[group];
        bool seen = seen_lanes >> lane() & 1;
        Vector mean = seen ? vector_at(state.values.of[MEANS] + 3 * i) : Vector{};
        stage(staged, control, state, backlog, group, members_of(group, count), seen_lanes);
        if (seen) store(splats[i].colour, own_colour(staged, control->frame, mean, diffuse));
        __syncwarp();
    });
}
