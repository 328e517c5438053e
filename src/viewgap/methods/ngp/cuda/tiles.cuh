// Matrix products on tensor cores, in TF32, which is as precise as the original's half floats.
// A card before sm_80 has none for it, and takes the same products in float32.
#pragma once
#include "grid.cuh"

#define IN_TF32 (TENSOR_CORES && __CUDA_ARCH__ >= 800)

constexpr int TILE_ROWS = 16, TILE_COLUMNS = 8;

// A warp holds a 16 x 8 tile. A lane has two neighbouring columns, of one row and of the row 8 below.
struct alignas(16) Tile {
    float2 upper, lower;
};

__device__ inline int own_row() { return lane() / 4; }
__device__ inline int own_column() { return lane() % 4 * 2; }

// Tensor cores would cut the extra bits off, which is biased.
__device__ inline float rounded(float value) {
#if IN_TF32
    u32 bits;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
    return __uint_as_float(bits);
#else
    return value;
#endif
}

// `right` is the transpose of an 8 x 8 matrix, held as the upper half of a tile is.
#if IN_TF32
__device__ inline Tile multiply_add(Tile sum, Tile left, float2 right) {
    // The instruction wants columns t and t + 4 where we have 2t and 2t + 1. Both factors are
    // permuted alike, so the product is the same.
    auto bits = [](float value) { return __float_as_uint(value); };
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                 : "+f"(sum.upper.x), "+f"(sum.upper.y), "+f"(sum.lower.x), "+f"(sum.lower.y)
                 : "r"(bits(left.upper.x)), "r"(bits(left.lower.x)), "r"(bits(left.upper.y)), "r"(bits(left.lower.y)),
                   "r"(bits(right.x)), "r"(bits(right.y)));
    return sum;
}
#else
__device__ __noinline__ Tile multiply_add(Tile sum, Tile left, float2 right) {
    __shared__ Tile lefts[BLOCK];
    __shared__ float2 rights[BLOCK];
    auto dot = [](float2 a, float2 b) { return a.x * b.x + a.y * b.y; };
    lefts[threadIdx.x] = left, rights[threadIdx.x] = right;
    __syncwarp();
    int first = threadIdx.x - lane();
#pragma unroll
    for (int pair = 0; pair < 4; pair++) {
        Tile a = lefts[first + 4 * own_row() + pair];
        float2 x = rights[first + 4 * own_column() + pair], y = rights[first + 4 * own_column() + 4 + pair];
        sum.upper.x += dot(a.upper, x), sum.upper.y += dot(a.upper, y);
        sum.lower.x += dot(a.lower, x), sum.lower.y += dot(a.lower, y);
    }
    __syncwarp();
    return sum;
}
#endif

// Sixteen rows of WIDTH columns.
template <int WIDTH>
struct Rows {
    static constexpr int TILES = WIDTH / TILE_COLUMNS;
    Tile tiles[TILES];

    __device__ static Rows load(const float* upper, const float* lower) {
        Rows rows;
#pragma unroll
        for (int i = 0; i < TILES; i++) {
            int pair = (i * TILE_COLUMNS + own_column()) / 2;
            rows.tiles[i] = {reinterpret_cast<const float2*>(upper)[pair], reinterpret_cast<const float2*>(lower)[pair]};
        }
        return rows;
    }

    // change(value, other's value), rounded for the next product.
    template <typename Change>
    __device__ Rows map(const Rows& other, Change change) const {
        auto both = [&](float2 a, float2 b) { return make_float2(rounded(change(a.x, b.x)), rounded(change(a.y, b.y))); };
        Rows rows;
#pragma unroll
        for (int i = 0; i < TILES; i++)
            rows.tiles[i] = {both(tiles[i].upper, other.tiles[i].upper), both(tiles[i].lower, other.tiles[i].lower)};
        return rows;
    }

    __device__ Rows as_factor() const { return map(*this, [](float value, float) { return value; }); }

    // By a matrix that `arrange` has laid out.
    template <int OUTPUTS>
    __device__ Rows<OUTPUTS> times(const float* matrix) const {
        const float2* own = reinterpret_cast<const float2*>(matrix) + lane();
        Rows<OUTPUTS> sums = {};
#pragma unroll
        for (int i = 0; i < TILES; i++)
#pragma unroll
            for (int o = 0; o < sums.TILES; o++)
                sums.tiles[o] = multiply_add(sums.tiles[o], tiles[i], own[(o * TILES + i) * WARP]);
        return sums;
    }
};
