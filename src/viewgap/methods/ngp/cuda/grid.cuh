// Reading the hash grid and the density. Names in capitals that no file defines are launcher.py's.
#pragma once

using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

constexpr int WARP = 32;
constexpr u32 ALL_LANES = 0xffffffffu;
constexpr int FEATURES = 2 * LEVELS;

__device__ inline int lane() { return threadIdx.x % WARP; }
__device__ inline int thread_in_grid() { return blockIdx.x * BLOCK + threadIdx.x; }

struct alignas(16) Level {
    u32 cells, first, size, hashed;
};

// The cell of one level that holds a point. Its corner c is at (c & 1, c >> 1 & 1, c >> 2).
struct Cell {
    Level level;
    u32 low[3];
    float within[3];

    __device__ Cell(Level of, float4 point) : level(of) {
        float unit[3] = {point.x, point.y, point.z};
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            float place = unit[axis] * level.cells;
            low[axis] = max(0, min(int(place), int(level.cells) - 1));
            within[axis] = place - low[axis];
        }
    }

    __device__ u32 entry(int corner) const {
        u32 x = low[0] + (corner & 1), y = low[1] + (corner >> 1 & 1), z = low[2] + (corner >> 2);
        u32 side = level.cells + 1;
        u32 hash = (x ^ y * 2654435761u ^ z * 805459861u) & (level.size - 1);
        return level.first + (level.hashed ? hash : x + side * (y + side * z));
    }

    __device__ float weight(int corner) const {
        return (corner & 1 ? within[0] : 1 - within[0]) * (corner & 2 ? within[1] : 1 - within[1]) *
               (corner & 4 ? within[2] : 1 - within[2]);
    }
};

__device__ inline float2 interpolate(Level level, const float2* __restrict__ table, float4 point) {
    Cell cell(level, point);
    float2 sum = make_float2(0, 0);
#pragma unroll
    for (int corner = 0; corner < 8; corner++) {
        float2 value = table[cell.entry(corner)];
        sum.x += cell.weight(corner) * value.x;
        sum.y += cell.weight(corner) * value.y;
    }
    return sum;
}

__device__ inline float density_of(float logit) { return expf(fminf(logit - 1, MAX_LOG_DENSITY)); }

// The part of the density MLP that gives density, for shared memory.
struct DensityMlp {
    float4 hidden[HIDDEN][FEATURES / 4];
    float output[HIDDEN];

    // The whole block must call this.
    __device__ void load(const float* weights) {
        float* own = reinterpret_cast<float*>(this);
        for (int i = threadIdx.x; i < HIDDEN * (FEATURES + 1); i += BLOCK) own[i] = weights[i];
        __syncthreads();
    }

    __device__ float density(const Level* levels, const float2* table, float4 point) const {
        float2 features[LEVELS];
#pragma unroll
        for (int i = 0; i < LEVELS; i++) features[i] = interpolate(levels[i], table, point);
        float logit = 0;
#pragma unroll 4
        for (int unit = 0; unit < HIDDEN; unit++) {
            float sum = 0;
#pragma unroll
            for (int i = 0; i < FEATURES / 4; i++) {
                float4 w = hidden[unit][i];
                sum += w.x * features[2 * i].x;
                sum += w.y * features[2 * i].y;
                sum += w.z * features[2 * i + 1].x;
                sum += w.w * features[2 * i + 1].y;
            }
            logit += output[unit] * fmaxf(sum, 0);
        }
        return density_of(logit);
    }
};
