// Enough of CUDA to run our kernels on a CPU. Each thread of a block is a coroutine that gives way
// at every barrier and warp operation. Blocks and threads take their turns in a shuffled order,
// so a missing barrier or a sum that depends on order shows up as a wrong or changing result.
#include <algorithm>
#include <cmath>
#include <csetjmp>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <ucontext.h>
#include <vector>

#define __device__
#define __global__
#define __noinline__
#define __shared__ static
#define __launch_bounds__(...)

struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(8) int2 { int x, y; };
struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) longlong2 { long long x, y; };
inline float2 make_float2(float x, float y) { return {x, y}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
inline int2 make_int2(int x, int y) { return {x, y}; }
inline uint2 make_uint2(unsigned x, unsigned y) { return {x, y}; }

static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

using std::max;
using std::min;
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline long long __float2ll_rn(float x) { return llrintf(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(unsigned x) { return __builtin_ffs(x); }
inline int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
template <typename T> T __ldcs(const T* p) { return *p; }
template <typename T> void __stcs(T* p, T value) { *p = value; }
template <typename T> T atomicAdd(T* p, T value) { T old = *p; *p += value; return old; }

namespace {

constexpr size_t STACK_BYTES = 1 << 16;

struct Thread {
    jmp_buf place;
    bool has_work;
    unsigned exchanges;
};

struct Barrier {
    unsigned members, waiting, round;

    void open_if_full() {
        if (waiting == members) waiting = 0, round++;
    }
};

jmp_buf scheduler;
Thread threads[1024];
Barrier block_barrier, warp_barriers[32];
unsigned long long mailboxes[2][1024];
unsigned threads_made, arrivals;
std::function<void()> body;

void give_way() {
    if (!_setjmp(threads[threadIdx.x].place)) _longjmp(scheduler, 1);
}

void wait_at(Barrier& barrier) {
    unsigned round = barrier.round;
    barrier.waiting++, arrivals++;
    barrier.open_if_full();
    do give_way(); while (barrier.round == round);
}

void thread_main() {
    for (;;) {
        give_way();
        body();
        threads[threadIdx.x].has_work = false, arrivals++;
        block_barrier.members--;
        block_barrier.open_if_full();
    }
}

void make_thread() {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {malloc(STACK_BYTES), 0, STACK_BYTES};
    makecontext(&context, thread_main, 0);
    threadIdx.x = threads_made++;
    if (!_setjmp(scheduler)) setcontext(&context);
}

__attribute__((noinline)) void resume(unsigned thread) {
    threadIdx.x = thread;
    if (!_setjmp(scheduler)) _longjmp(threads[thread].place, 1);
}

std::vector<unsigned> shuffled(unsigned count, std::minstd_rand& random) {
    std::vector<unsigned> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);
    return order;
}

// False if some threads wait for others that never come.
bool run_block(const std::vector<unsigned>& order) {
    block_barrier = {blockDim.x, 0, 0};
    for (Barrier& barrier : warp_barriers) barrier = {32, 0, 0};
    for (unsigned t : order) threads[t].has_work = true, threads[t].exchanges = 0;
    while (block_barrier.members) {
        unsigned before = arrivals;
        for (unsigned t : order)
            if (threads[t].has_work) resume(t);
        if (arrivals == before) return false;
    }
    return true;
}

template <typename... A, size_t... I>
void call(void (*kernel)(A...), void** arguments, std::index_sequence<I...>) {
    kernel(*static_cast<A*>(arguments[I])...);
}

template <typename... A>
bool launch(void (*kernel)(A...), unsigned blocks, unsigned size, void** arguments, unsigned seed) {
    std::minstd_rand random(seed);
    while (threads_made < size) make_thread();
    body = [=] { call(kernel, arguments, std::index_sequence_for<A...>()); };
    gridDim.x = blocks, blockDim.x = size;
    std::vector<unsigned> order = shuffled(size, random);
    for (unsigned block : shuffled(blocks, random)) {
        blockIdx.x = block;
        if (!run_block(order)) return false;
    }
    return true;
}

// Every lane's value. Two mailboxes alternate, since a lane may be one exchange ahead.
template <typename T> const unsigned long long* exchange(T value) {
    unsigned long long* mailbox = mailboxes[threads[threadIdx.x].exchanges++ % 2];
    mailbox[threadIdx.x] = 0;
    memcpy(mailbox + threadIdx.x, &value, sizeof value);
    wait_at(warp_barriers[threadIdx.x / 32]);
    return mailbox + threadIdx.x / 32 * 32;
}

unsigned lanes_with(const unsigned long long* values, unsigned long long wanted) {
    unsigned lanes = 0;
    for (int i = 0; i < 32; i++) lanes |= unsigned(values[i] == wanted) << i;
    return lanes;
}

void __syncthreads() { wait_at(block_barrier); }
void __syncwarp() { wait_at(warp_barriers[threadIdx.x / 32]); }
unsigned __ballot_sync(unsigned, bool vote) { return lanes_with(exchange(vote), 1); }
bool __any_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote); }
unsigned __match_any_sync(unsigned, unsigned value) { return lanes_with(exchange(value), value); }

template <typename T> T __shfl_sync(unsigned, T value, int lane) {
    memcpy(&value, exchange(value) + lane, sizeof value);
    return value;
}

template <typename T> T __shfl_up_sync(unsigned mask, T value, unsigned by) {
    unsigned lane = threadIdx.x % 32;
    return __shfl_sync(mask, value, lane < by ? lane : lane - by);
}

template <typename T> T __shfl_xor_sync(unsigned mask, T value, int bits) {
    return __shfl_sync(mask, value, threadIdx.x % 32 ^ bits);
}

}  // namespace

#define EXPORT(kernel)                                                                    \
    extern "C" bool launch_##kernel(unsigned blocks, unsigned size, void** arguments,    \
                                    unsigned seed) {                                      \
        return launch(kernel, blocks, size, arguments, seed);                             \
    }
