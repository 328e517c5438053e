// Stage 3: sort each tile's keys. A block sorts a chunk in shared memory; then each pass merges
// up to FAN_IN sorted runs, so that a crowded tile is shared out like any other work.
#include "common.cuh"

constexpr int EACH = CHUNK / SORT_THREADS;
constexpr u64 LAST_KEY = ~0ull;

struct Chunk {
    int start, count;  // of its tile's list
    int offset, size;  // within that list
};

__device__ inline Chunk this_chunk(const uint2* chunks, const u32* tile_starts) {
    uint2 chunk = chunks[blockIdx.x];
    int start = tile_starts[chunk.x], count = tile_starts[chunk.x + 1] - start;
    return {start, count, int(chunk.y), min(CHUNK, count - int(chunk.y))};
}

// Passes go back and forth between two buffers. Runs of this length must be in the one from which
// the tile's last pass ends in `keys`.
__device__ inline u64* home_of_runs(i64 run, int count, u64* keys, u64* spare) {
    bool in_keys = true;
    for (; run < count; run *= FAN_IN) in_keys = !in_keys;
    return in_keys ? keys : spare;
}

// One word of padding for each thread keeps their rows in different banks.
__device__ inline int padded(int i) { return i + u32(i) / EACH; }

__device__ inline void sort_own(u64 (&own)[EACH]) {
#pragma unroll
    for (int round = 0; round < EACH; round++) {
#pragma unroll
        for (int i = round % 2; i + 1 < EACH; i += 2) {
            u64 a = own[i], b = own[i + 1];
            own[i] = a < b ? a : b, own[i + 1] = a < b ? b : a;
        }
    }
}

// This thread's part, from `first` on, of merging two neighbouring runs ("merge path").
__device__ inline void merge_own(const u64* shared, int first, int run, int size, u64 (&own)[EACH]) {
    int left = first & ~(2 * run - 1), right = min(left + run, size), end = min(right + run, size);
    int skipped = first - left;
    int low = max(0, skipped - (end - right)), high = min(skipped, right - left);
    while (low < high) {
        int middle = (low + high) / 2;
        if (shared[padded(left + middle)] <= shared[padded(right + skipped - 1 - middle)]) low = middle + 1;
        else high = middle;
    }
    auto key_at = [&](int i, int limit) { return i < limit ? shared[padded(i)] : LAST_KEY; };
    int i = left + low, j = right + skipped - low;
    u64 a = key_at(i, right), b = key_at(j, end);
#pragma unroll
    for (int k = 0; k < EACH; k++) {
        bool from_left = a <= b;
        own[k] = from_left ? a : b;
        u64 next = key_at(from_left ? ++i : ++j, from_left ? right : end);
        a = from_left ? next : a, b = from_left ? b : next;
    }
}

extern "C" __global__ void __launch_bounds__(SORT_THREADS)
sort_chunks(const Control* control, const uint2* chunks, const u32* chunk_count,
            const u32* tile_starts, u64* keys, u64* spare) {
    __shared__ u64 shared[CHUNK + SORT_THREADS];
    if (control->halted || blockIdx.x >= *chunk_count) return;
    Chunk chunk = this_chunk(chunks, tile_starts);
    int first = threadIdx.x * EACH, size = ceil_div(chunk.size, EACH) * EACH;

    // Which thread starts with which keys does not matter, so the loads can be coalesced.
    u64 own[EACH];
    if (first < size) {
#pragma unroll
        for (int k = 0; k < EACH; k++) {
            int i = k * (size / EACH) + threadIdx.x;
            own[k] = i < chunk.size ? keys[chunk.start + chunk.offset + i] : LAST_KEY;
        }
        sort_own(own);
    }
    for (int run = EACH;; run *= 2) {
        if (first < size) {
#pragma unroll
            for (int k = 0; k < EACH; k++) shared[padded(first) + k] = own[k];
        }
        __syncthreads();
        if (run >= size) break;
        if (first < size) merge_own(shared, first, run, size, own);
        __syncthreads();
    }
    u64* out = home_of_runs(CHUNK, chunk.count, keys, spare) + chunk.start + chunk.offset;
    for (int i = threadIdx.x; i < chunk.size; i += SORT_THREADS) out[i] = shared[padded(i)];
}

// A key's new place is the number of smaller keys in the runs being merged.
extern "C" __global__ void __launch_bounds__(SORT_THREADS)
merge_runs(const Control* control, const uint2* chunks, const u32* chunk_count,
           const u32* tile_starts, u64* keys, u64* spare, int run) {
    if (control->halted || blockIdx.x >= *chunk_count) return;
    Chunk chunk = this_chunk(chunks, tile_starts);
    if (chunk.count <= run) return;
    u64* home = home_of_runs(run, chunk.count, keys, spare);
    const u64* in = home + chunk.start;
    u64* out = (home == keys ? spare : keys) + chunk.start;
    int own_run = chunk.offset / run * run, first_run = chunk.offset / run / FAN_IN * FAN_IN * run;

    u64 own[EACH];
    int places[EACH];
#pragma unroll
    for (int k = 0; k < EACH; k++) {
        int i = chunk.offset + min(k * SORT_THREADS + int(threadIdx.x), chunk.size - 1);
        own[k] = in[i], places[k] = first_run + i - own_run;
    }
    for (int n = 0, other = first_run; n < FAN_IN && other < chunk.count; n++, other += run) {
        if (other == own_run) continue;
        int below[EACH] = {};
        for (int span = min(run, chunk.count - other); span > 1; span -= span / 2) {
#pragma unroll
            for (int k = 0; k < EACH; k++)
                if (in[other + below[k] + span / 2] < own[k]) below[k] += span / 2;
        }
#pragma unroll
        for (int k = 0; k < EACH; k++) places[k] += below[k] + (in[other + below[k]] < own[k]);
    }
#pragma unroll
    for (int k = 0; k < EACH; k++)
        if (k * SORT_THREADS + int(threadIdx.x) < chunk.size) out[places[k]] = own[k];
}
