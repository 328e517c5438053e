// Adam on a group of 32 Gaussians. The group's slice of each tensor is contiguous, so the warp
// streams through it 16 bytes to a lane, with several loads in flight.
#pragma once
#include "harmonics.cuh"

struct Optimised {
    Tensors values, first_moments, second_moments;
};

// Floats in a Gaussian's row of a tensor.
__device__ constexpr int width_of(int parameter) {
    return parameter == SH_REST ? REST_WIDTH : parameter == QUATS ? 4 : parameter == OPACITY_LOGITS ? 1 : 3;
}

// Where a parameter starts in a group's gradients, which lie one tensor after another.
__device__ constexpr int group_offset(int parameter) {
    int floats = 0;
    for (int before = 0; before < parameter; before++) floats += WARP * width_of(before);
    return floats;
}

// Adam for one parameter in one step, with that parameter's penalty.
struct Adam {
    int parameter;
    float step_size, root_correction, penalty;

    __device__ Adam(const Frame& frame, int p)
        : parameter(p), step_size(frame.step_sizes[p]), root_correction(frame.root_correction),
          penalty(p == OPACITY_LOGITS ? frame.opacity_penalty : p == LOG_SCALES ? frame.scale_penalty : 0) {}

    __device__ void operator()(float& value, float& first, float& second, float gradient) const {
        if (penalty != 0)
            gradient += penalty * (parameter == LOG_SCALES ? expf(value) : sigmoid(value) * sigmoid(-value));
        first = fmaf(ADAM_BETA1, first, ADAM_REST1 * gradient);
        second = fmaf(ADAM_BETA2, second, ADAM_REST2 * gradient * gradient);
        value = fmaf(-step_size, first / fmaf(sqrtf(second), root_correction, ADAM_EPSILON), value);
    }
};

// Four neighbouring floats of one parameter, on their way through the registers.
struct Quad {
    int parameter, offset;  // in floats, within the group's slice
    float4 value, first, second;

    __device__ bool exists() const { return offset < WARP * width_of(parameter); }

    __device__ float4& in(const Tensors& tensors, size_t group) const {
        return *reinterpret_cast<float4*>(tensors.of[parameter] + group * WARP * width_of(parameter) + offset);
    }

    __device__ void load(const Optimised& state, size_t group, int which, int round) {
        parameter = which, offset = 4 * (round * WARP + lane());
        if (!exists()) return;
        value = in(state.values, group);
        first = __ldcs(&in(state.first_moments, group));
        second = __ldcs(&in(state.second_moments, group));
    }

    __device__ void update(const Optimised& state, size_t group, const float* gradients, const Adam& adam) {
        if (!exists()) return;
        float4 g = {};
        if (gradients) g = *reinterpret_cast<const float4*>(gradients + group_offset(parameter) + offset);
        adam(value.x, first.x, second.x, g.x);
        adam(value.y, first.y, second.y, g.y);
        adam(value.z, first.z, second.z, g.z);
        adam(value.w, first.w, second.w, g.w);
        __stcs(&in(state.values, group), value);
        __stcs(&in(state.first_moments, group), first);
        __stcs(&in(state.second_moments, group), second);
    }
};

// The last group may be short, and goes float by float.
__device__ inline void adam_short_group(const Optimised& state, const Frame& frame, size_t group,
                                        int members, const float* gradients) {
#pragma unroll
    for (int p = 0; p < PARAMETERS; p++) {
        Adam adam(frame, p);
        for (int i = lane(); i < members * width_of(p); i += WARP) {
            size_t at = group * WARP * width_of(p) + i;
            adam(state.values.of[p][at], state.first_moments.of[p][at], state.second_moments.of[p][at],
                 gradients ? gradients[group_offset(p) + i] : 0);
        }
    }
}

// Null `gradients` are all zero.
__device__ inline void adam_group(const Optimised& state, const Frame& frame, size_t group, int members,
                                  const float* gradients) {
    if (members < WARP) return adam_short_group(state, frame, group, members, gradients);
    Adam rest(frame, SH_REST);
    Quad quads[SH_REST];
    constexpr int AT_ONCE = 4, ROUNDS = (REST_WIDTH + 3) / 4;
#pragma unroll
    for (int round = 0; round < ROUNDS; round += AT_ONCE) {
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++) quads[k].load(state, group, SH_REST, round + k);
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++) quads[k].update(state, group, gradients, rest);
    }
#pragma unroll
    for (int p = 0; p < SH_REST; p++) quads[p].load(state, group, p, 0);
#pragma unroll
    for (int p = 0; p < SH_REST; p++) quads[p].update(state, group, gradients, Adam(frame, p));
}
