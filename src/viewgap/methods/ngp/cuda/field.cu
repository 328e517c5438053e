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

// The sum over lanes `first` to this one.
__device__ inline float sum_from(int first, float value) {
#pragma unroll
    for (int step = 1; step < WARP; step *= 2) {
        float below = __shfl_up_sync(ALL_LANES, value, step);
        if (lane() - step >= first) value += below;
    }
    return value;
}

__device__ inline void add_fixed(i64* sum, float value) {
    if (value != 0) atomicAdd(reinterpret_cast<u64*>(sum), u64(__float2ll_rn(value * FIXED_ONE)));
}

// An item is one point at one level. Levels go one after another, so that each stays in the cache.
// A ray's neighbouring points often share a cell, so each run of such lanes adds up its own first.
extern "C" __global__ void __launch_bounds__(BLOCK)
scatter(int items, const float4* points, const Level* levels, const float2* by_features, i64* sums) {
    int count = items / LEVELS, item = min(thread_in_grid(), items - 1);
    int level = item / count, i = item % count;
    float2 gradient = thread_in_grid() < items ? by_features[i * LEVELS + level] : make_float2(0, 0);
    Cell cell(levels[level], points[i]);
    u64 key = u64(level) << 48 | u64(cell.low[2]) << 32 | u64(cell.low[1]) << 16 | cell.low[0];
    u32 firsts = __ballot_sync(ALL_LANES, key != __shfl_up_sync(ALL_LANES, key, 1)) | 1;
    int first = WARP - 1 - __clz(firsts & (ALL_LANES >> (WARP - 1 - lane())));
    bool last = lane() == WARP - 1 || (firsts >> lane() & 2);
#pragma unroll
    for (int corner = 0; corner < 8; corner++) {
        float x = sum_from(first, cell.weight(corner) * gradient.x);
        float y = sum_from(first, cell.weight(corner) * gradient.y);
        if (last) {
            add_fixed(sums + 2 * cell.entry(corner), x);
            add_fixed(sums + 2 * cell.entry(corner) + 1, y);
        }
    }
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
