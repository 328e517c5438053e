// Stage 5: L1 + SSIM against the photo, and its gradient by the render.
// A block takes one channel of a box of pixels; images are (height, width, 3).
#include "common.cuh"

constexpr int RADIUS = 5, WINDOW = 2 * RADIUS + 1;
constexpr int HALO_WIDTH = LOSS_WIDTH + 2 * RADIUS, HALO_HEIGHT = LOSS_HEIGHT + 2 * RADIUS;
constexpr int ROWS_EACH = LOSS_HEIGHT / (LOSS_THREADS / LOSS_WIDTH);
static_assert(LOSS_WIDTH == WARP, "a warp takes a row");

// A Gaussian of sigma 1.5, summing to 1 over the window.
__device__ inline float window_weight(int tap) {
    constexpr float HALF[] = {0.00102838008f, 0.00759875814f, 0.03600077213f,
                              0.10936068951f, 0.21300553771f, 0.26601172486f};
    return HALF[tap <= RADIUS ? tap : WINDOW - 1 - tap];
}

struct Box {
    int left, top, channel, width, height;

    __device__ bool holds(int x, int y) const { return x >= 0 && x < width && y >= 0 && y < height; }
    __device__ size_t at(int x, int y) const { return (size_t(y) * width + x) * 3 + channel; }
    // In an array that keeps the channels apart.
    __device__ size_t planar(int x, int y) const { return (size_t(channel) * height + y) * width + x; }
    __device__ int own_x() const { return left + lane(); }
    __device__ int own_y(int row) const { return top + warp_in_block() * ROWS_EACH + row; }
};

__device__ inline Box this_box(const Frame& frame) {
    int across = ceil_div(frame.width, LOSS_WIDTH), box = blockIdx.x / 3;
    return {box % across * LOSS_WIDTH, box / across * LOSS_HEIGHT, int(blockIdx.x % 3), frame.width,
            frame.height};
}

__device__ inline void add_scaled(float4& sum, float weight, float4 v) {
    sum.x += weight * v.x, sum.y += weight * v.y, sum.z += weight * v.z, sum.w += weight * v.w;
}

// The window's means of four fields at this thread's pixels, with zeros outside the image.
template <typename Field>
__device__ inline void window_means(const Box& box, Field field, float4 (&means)[ROWS_EACH]) {
    __shared__ float4 values[HALO_HEIGHT][HALO_WIDTH], across[HALO_HEIGHT][LOSS_WIDTH];
    for (int i = threadIdx.x; i < HALO_HEIGHT * HALO_WIDTH; i += LOSS_THREADS) {
        int x = box.left + i % HALO_WIDTH - RADIUS, y = box.top + i / HALO_WIDTH - RADIUS;
        values[i / HALO_WIDTH][i % HALO_WIDTH] = box.holds(x, y) ? field(x, y) : float4{};
    }
    __syncthreads();
    for (int row = warp_in_block(); row < HALO_HEIGHT; row += LOSS_THREADS / WARP) {
        float4 sum = {};
#pragma unroll
        for (int tap = 0; tap < WINDOW; tap++) add_scaled(sum, window_weight(tap), values[row][lane() + tap]);
        across[row][lane()] = sum;
    }
    __syncthreads();
#pragma unroll
    for (int row = 0; row < ROWS_EACH; row++) {
        means[row] = {};
#pragma unroll
        for (int tap = 0; tap < WINDOW; tap++)
            add_scaled(means[row], window_weight(tap), across[warp_in_block() * ROWS_EACH + row + tap][lane()]);
    }
}

__device__ inline float level(unsigned char byte) { return __fdiv_rn(byte, 255); }

// Adds up the loss, and leaves in `slopes` SSIM's derivatives by the means of x, x^2 and x y.
// A step's loss has two words: its fixed-point sum, and a mark that it was not finite.
extern "C" __global__ void __launch_bounds__(LOSS_THREADS)
loss_forward(const Control* control, const float* __restrict__ colour, float4* __restrict__ slopes,
             i64* losses) {
    const Frame& frame = control->frame;
    Box box = this_box(frame);
    if (control->halted || box.top >= box.height) return;
    const unsigned char* photo = frame.photo;
    float4 means[ROWS_EACH];
    window_means(box, [&](int column, int row) {
        float x = colour[box.at(column, row)], y = level(photo[box.at(column, row)]);
        return make_float4(x, y, x * x + y * y, x * y);
    }, means);

    constexpr float C1 = 0.01f * 0.01f, C2 = 0.03f * 0.03f;
    float loss = 0;
#pragma unroll
    for (int row = 0; row < ROWS_EACH; row++) {
        int x = box.own_x(), y = box.own_y(row);
        if (!box.holds(x, y)) continue;
        float4 m = means[row];
        float product = m.x * m.y, squares = m.x * m.x + m.y * m.y;
        float per_light = 1 / (squares + C1), per_spread = 1 / (m.z - squares + C2);
        float luminance = (2 * product + C1) * per_light;
        float structure = (2 * (m.w - product) + C2) * per_spread;
        float by_mean = 2 * structure * per_light * (m.y - luminance * m.x) +
                        2 * luminance * per_spread * (structure * m.x - m.y);
        slopes[box.planar(x, y)] =
            make_float4(by_mean, -luminance * structure * per_spread, 2 * luminance * per_spread, 0);
        float error = fabsf(colour[box.at(x, y)] - level(photo[box.at(x, y)]));
        loss += (1 - frame.ssim_weight) * error + frame.ssim_weight * (1 - luminance * structure);
    }
    loss = running_sum(loss) / (3.f * box.width * box.height);
    if (lane() != WARP - 1) return;
    i64* words = losses + 2 * (control->begun - 1);
    if (fabsf(loss) < 1e30f) add_fixed(words, loss);
    else words[1] = 1;
}

extern "C" __global__ void __launch_bounds__(LOSS_THREADS)
loss_backward(const Control* control, const float* __restrict__ colour,
              const float4* __restrict__ slopes, float* __restrict__ by_colour) {
    const Frame& frame = control->frame;
    Box box = this_box(frame);
    if (control->halted || box.top >= box.height) return;
    float4 means[ROWS_EACH];
    window_means(box, [&](int x, int y) { return slopes[box.planar(x, y)]; }, means);
#pragma unroll
    for (int row = 0; row < ROWS_EACH; row++) {
        if (!box.holds(box.own_x(), box.own_y(row))) continue;
        size_t at = box.at(box.own_x(), box.own_y(row));
        float x = colour[at], y = level(frame.photo[at]);
        float ssim = means[row].x + 2 * x * means[row].y + y * means[row].z;
        by_colour[at] = ((1 - frame.ssim_weight) * ((x > y) - (x < y)) - frame.ssim_weight * ssim) /
                        (3.f * box.width * box.height);
    }
}
