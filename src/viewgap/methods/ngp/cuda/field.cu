// The hash grid at given points, its gradient, and Adam.
#include "grid.cuh"

extern "C" __global__ void __launch_bounds__(BLOCK, 4)
measure(int count, const float4* points, const Level* __restrict__ levels,
        const float2* __restrict__ table, const float* weights, float* densities) {
    __shared__ DensityMlp mlp;
    mlp.load(weights);
    int i = thread_in_grid();
    if (i < count) densities[i] = mlp.density(levels, table, points[i]);
}

extern "C" __global__ void __launch_bounds__(BLOCK)
encode(int count, const float4* points, const Level* __restrict__ levels,
       const float2* __restrict__ table, float4* __restrict__ features) {
    int i = thread_in_grid();
    if (i >= count) return;
    float4 point = points[i];
#pragma unroll 2
    for (int pair = 0; pair < LEVELS / 2; pair++) {
        float2 a = interpolate(levels[2 * pair], table, point);
        float2 b = interpolate(levels[2 * pair + 1], table, point);
        features[i * (LEVELS / 2) + pair] = make_float4(a.x, a.y, b.x, b.y);
    }
}

__device__ inline void add_fixed(i64* sum, float value) {
    if (value != 0) atomicAdd(reinterpret_cast<u64*>(sum), u64(__float2ll_rn(value * FIXED_ONE)));
}

// An item is one point at one level. Levels go one after another, so that each stays in the cache.
// A thread has one feature of one corner, so that lanes side by side add to the same sector of memory.
// It follows a stretch of points, since a ray's neighbours often share a cell and can add up first.
extern "C" __global__ void __launch_bounds__(BLOCK)
scatter(int items, const float4* __restrict__ points, const Level* levels, const float* __restrict__ by_features,
        i64* sums) {
    int count = items / LEVELS, stretches = (count + STRETCH - 1) / STRETCH;
    int feature = threadIdx.x % 2, corner = threadIdx.x / 2 % 8, team = thread_in_grid() / 16;
    int level = team / stretches, first = team % stretches * STRETCH;
    if (level >= LEVELS) return;
    Level own = levels[level];
    u32 entry = 0;
    float sum = 0;
#pragma unroll 4
    for (int i = first; i < min(first + STRETCH, count); i++) {
        Cell cell(own, points[i]);
        if (cell.entry(corner) != entry) {
            add_fixed(sums + 2 * entry + feature, sum);
            entry = cell.entry(corner), sum = 0;
        }
        sum += cell.weight(corner) * by_features[i * FEATURES + 2 * level + feature];
    }
    add_fixed(sums + 2 * entry + feature, sum);
}

template <typename Sum>
__device__ inline void adam(int count, float* __restrict__ values, float* __restrict__ firsts,
                            float* __restrict__ seconds, Sum* __restrict__ sums, float unit,
                            float step_size, float root_correction) {
    int i = thread_in_grid();
    if (i >= count) return;
    float gradient = float(sums[i]) * unit, value = values[i], first = firsts[i], second = seconds[i];
    first += ADAM_REST1 * (gradient - first);
    second += ADAM_REST2 * (gradient * gradient - second);
    values[i] = value - step_size * first / (sqrtf(second) * root_correction + ADAM_EPSILON);
    firsts[i] = first, seconds[i] = second, sums[i] = 0;
}

extern "C" __global__ void __launch_bounds__(BLOCK)
adam_table(int count, float* values, float* firsts, float* seconds, i64* sums, float step_size,
           float root_correction) {
    adam(count, values, firsts, seconds, sums, 1 / FIXED_ONE, step_size, root_correction);
}

extern "C" __global__ void __launch_bounds__(BLOCK)
adam_weights(int count, float* values, float* firsts, float* seconds, float* sums, float step_size,
             float root_correction) {
    adam(count, values, firsts, seconds, sums, 1.0f, step_size, root_correction);
}
