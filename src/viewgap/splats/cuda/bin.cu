// Stage 2: gather the pairs by tile. Within a tile they land in any order; sort.cu settles it.
#include "common.cuh"

// One bit for each patch of the tile at pixel (left, top) that the splat's ellipse reaches.
__device__ inline u32 touched_patches(const Splat& s, int left, int top) {
    constexpr float SLACK = 0.01f;
    float radius_squared = s.log2_opacity - LOG2_MIN_ALPHA + SLACK;
    float reach = sqrtf(radius_squared) / s.c;
    // The ellipse goes farthest left at this dy, and farthest right at its opposite.
    float turning = reach * s.b * rsqrtf(s.b * s.b + s.c * s.c);
    auto edge = [&](float dy, float side) {
        float v = s.c * dy;
        return s.x - left + (side * sqrtf(fmaxf(radius_squared - v * v, 0)) - s.b * dy) / s.a;
    };
    u32 patches = 0;
#pragma unroll
    for (int row = 0; row < TILE / PATCH_HEIGHT; row++) {
        float dy = top + row * PATCH_HEIGHT + 0.5f - s.y;
        float low = fmaxf(dy, -reach), high = fminf(dy + (PATCH_HEIGHT - 1), reach);
        float from = edge(clamp(turning, low, high), -1), to = edge(clamp(-turning, low, high), 1);
        bool first = from <= PATCH_WIDTH - 0.5f && to >= 0.5f;
        bool second = from <= TILE - 0.5f && to >= PATCH_WIDTH + 0.5f;
        if (low <= high) patches |= (first | second << 1) << 2 * row;
    }
    return patches;
}

constexpr u32 NO_TILE = 0xffffffffu;

// Turns each pair from (Gaussian, rank within its bounds) into (tile, place there) and a key.
extern "C" __global__ void claim(Control* control, const Splat* __restrict__ splats,
                                 uint2* __restrict__ pairs, u64* __restrict__ loose_keys,
                                 int capacity, u32* __restrict__ tile_counts) {
    u64 total = control->pairs;
    if (total > u64(capacity)) {
        if (blockIdx.x == 0 && threadIdx.x == 0) control->halted = 1;
        return;
    }
    u32 i = blockIdx.x * blockDim.x + threadIdx.x, tile = NO_TILE;
    if (i - lane() >= total) return;
    if (i < total) {
        uint2 pair = pairs[i];
        Splat splat = splats[pair.x];
        u32 span = splat.tile_span & 0xffff;
        u32 x = (splat.first_tile & 0xffff) + pair.y % span, y = (splat.first_tile >> 16) + pair.y / span;
        u32 patches = touched_patches(splat, x * TILE, y * TILE);
        if (patches) tile = y * tiles_across(control->frame) + x;
        loose_keys[i] = pair_key(splat.depth, pair.x, patches);
    }
    // Neighbours mostly share a tile, so one lane claims places for all of them.
    u32 peers = __match_any_sync(ALL_LANES, tile), place = 0;
    int leader = __ffs(peers) - 1;
    if (lane() == leader && tile != NO_TILE)
        place = atomicAdd(tile_counts + tile * COUNT_STRIDE, u32(__popc(peers)));
    place = __shfl_sync(ALL_LANES, place, leader) + set_below(peers, lane());
    if (i < total) pairs[i] = make_uint2(tile, place);
}

// The sum over the threads before this one, in a block of PLAN_THREADS.
__device__ inline u64 sum_before(u64 value) {
    __shared__ u64 totals[WARP];
    u64 sum = running_sum(value);
    if (lane() == WARP - 1) totals[warp_in_block()] = sum;
    __syncthreads();
    u64 earlier = running_sum(lane() < warp_in_block() ? totals[lane()] : 0);
    return __shfl_sync(ALL_LANES, earlier, WARP - 1) + sum - value;
}

// From 0 for the fullest tiles to WARP - 1, two steps to the octave.
__device__ inline int lightness(u32 count) { return max(0, WARP - 1 - int(2 * log2f(count + 1.f))); }

// One block lays out the tiles' lists, cuts them into chunks to sort, and orders the tiles with
// the fullest first, so that no long list is left to the end. It clears the counts for next time.
extern "C" __global__ void __launch_bounds__(PLAN_THREADS)
plan(const Control* control, u32* __restrict__ tile_counts, u32* __restrict__ tile_starts,
     u32* __restrict__ tile_order, uint2* __restrict__ chunks, u32* __restrict__ chunk_count) {
    __shared__ u32 turns[WARP];
    if (control->halted) return;
    int tiles = tile_count(control->frame), share = ceil_div(tiles, PLAN_THREADS);
    int first = min(tiles, int(threadIdx.x) * share), end = min(tiles, first + share);
    if (threadIdx.x < WARP) turns[threadIdx.x] = 0;
    __syncthreads();

    u64 mine = 0;  // chunks << 32 | pairs
    for (int tile = first; tile < end; tile++) {
        u32 count = tile_counts[tile * COUNT_STRIDE];
        mine += u64(ceil_div(count, CHUNK)) << 32 | count;
        atomicAdd(turns + lightness(count), 1u);
    }
    u64 before = sum_before(mine);
    if (threadIdx.x < WARP) turns[lane()] = running_sum(turns[lane()]) - turns[lane()];
    __syncthreads();

    u32 start = u32(before), chunk = u32(before >> 32);
    for (int tile = first; tile < end; tile++) {
        u32 count = tile_counts[tile * COUNT_STRIDE];
        tile_counts[tile * COUNT_STRIDE] = 0;
        tile_starts[tile] = start;
        tile_order[atomicAdd(turns + lightness(count), 1u)] = tile;
        for (u32 offset = 0; offset < count; offset += CHUNK) chunks[chunk++] = make_uint2(tile, offset);
        start += count;
    }
    if (threadIdx.x == PLAN_THREADS - 1) tile_starts[tiles] = start, *chunk_count = chunk;
}

extern "C" __global__ void scatter(const Control* control, const uint2* __restrict__ pairs,
                                   const u64* __restrict__ loose_keys,
                                   const u32* __restrict__ tile_starts, u64* __restrict__ keys) {
    u32 i = blockIdx.x * blockDim.x + threadIdx.x;
    if (control->halted || i >= control->pairs) return;
    uint2 pair = pairs[i];
    u64 key = loose_keys[i];
    if (pair.x != NO_TILE) keys[tile_starts[pair.x] + pair.y] = key;
}
