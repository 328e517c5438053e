// Both MLPs at once. A warp takes 16 samples through every layer, and no hidden value reaches memory:
// the backward pass works them out again.
#include "tiles.cuh"

constexpr int COLOUR_INPUTS = HARMONICS + GEOMETRY, LOGITS = 4;
constexpr int BLOCK_ROWS = BLOCK / WARP * TILE_ROWS;
static_assert(BLOCK_ROWS == HIDDEN, "each warp must have one tile's rows of a hidden layer's gradient");

// LAYERS in launcher.py.
enum Layer { DENSITY_IN, DENSITY_OUT, COLOUR_IN, COLOUR_MIDDLE, COLOUR_OUT, LAYERS };

__device__ constexpr int inputs_of(int layer) {
    return layer == DENSITY_IN ? FEATURES : layer == COLOUR_IN ? COLOUR_INPUTS : HIDDEN;
}

__device__ constexpr int outputs_of(int layer) {
    return layer == DENSITY_OUT ? GEOMETRY : layer == COLOUR_OUT ? LOGITS : HIDDEN;
}

__device__ constexpr int start_of(int layer) {
    int weights = 0;
    for (int before = 0; before < layer; before++) weights += inputs_of(before) * outputs_of(before);
    return weights;
}

// Lays each matrix out in the order in which lanes read it, with zeros to fill the last one's tiles.
// The second half of `arranged` has their transposes.
extern "C" __global__ void __launch_bounds__(BLOCK)
arrange(int count, const float* weights, float* arranged) {
    int i = thread_in_grid(), place = i % ARRANGED, layer = COLOUR_OUT;
    if (i >= count) return;
    while (place < start_of(layer)) layer--;
    bool transposed = i >= ARRANGED;
    int within = place - start_of(layer), tile = within / (2 * WARP);
    int across = max((transposed ? outputs_of(layer) : inputs_of(layer)) / TILE_COLUMNS, 1);
    int row = tile / across * TILE_COLUMNS + within / TILE_COLUMNS % TILE_COLUMNS;
    int column = tile % across * TILE_COLUMNS + within % TILE_COLUMNS;
    int output = transposed ? column : row, input = transposed ? row : column;
    arranged[i] = output < outputs_of(layer) ? rounded(weights[start_of(layer) + output * inputs_of(layer) + input]) : 0;
}

template <int WIDTH>
__device__ inline Rows<WIDTH> relu(const Rows<WIDTH>& rows) {
    return rows.map(rows, [](float value, float) { return value < 0 ? 0 : value; });
}

template <int WIDTH>
__device__ inline Rows<WIDTH> relu_backward(const Rows<WIDTH>& gradient, const Rows<WIDTH>& values) {
    return gradient.map(values, [](float by, float value) { return value > 0 ? by : 0; });
}

// The two samples that a lane has a share of.
struct Samples {
    size_t upper, lower;

    __device__ Rows<FEATURES> features(const float* all) const {
        return Rows<FEATURES>::load(all + upper * FEATURES, all + lower * FEATURES).as_factor();
    }

    // Colour is not told the density: a constant takes its place.
    __device__ Rows<COLOUR_INPUTS> colour_inputs(const float* harmonics, const i64* owners, Rows<GEOMETRY> geometry) const {
        auto own = Rows<HARMONICS>::load(harmonics + owners[upper] * HARMONICS, harmonics + owners[lower] * HARMONICS);
        if (own_column() == 0) geometry.tiles[0].upper.x = geometry.tiles[0].lower.x = 1;
        return Rows<COLOUR_INPUTS>{{own.tiles[0], own.tiles[1], geometry.tiles[0], geometry.tiles[1]}}.as_factor();
    }
};

__device__ inline int first_row_of_warp() { return threadIdx.x / WARP * TILE_ROWS; }

extern "C" __global__ void __launch_bounds__(BLOCK, 4)
mlp_forward(int count, const float* __restrict__ arranged, const float* __restrict__ features,
            const float* __restrict__ harmonics, const i64* __restrict__ owners, float4* __restrict__ logits) {
    int row = blockIdx.x * BLOCK_ROWS + first_row_of_warp() + own_row();
    Samples own = {size_t(min(row, count - 1)), size_t(min(row + 8, count - 1))};
    auto hidden = relu(own.features(features).times<HIDDEN>(arranged + start_of(DENSITY_IN)));
    auto geometry = hidden.times<GEOMETRY>(arranged + start_of(DENSITY_OUT));
    hidden = relu(own.colour_inputs(harmonics, owners, geometry).times<HIDDEN>(arranged + start_of(COLOUR_IN)));
    hidden = relu(hidden.times<HIDDEN>(arranged + start_of(COLOUR_MIDDLE)));
    Tile colour = hidden.times<TILE_COLUMNS>(arranged + start_of(COLOUR_OUT)).tiles[0];

    auto write = [&](int sample, float2 red_green, float density) {
        float blue = __shfl_xor_sync(ALL_LANES, red_green.x, 1);
        if (own_column() == 0 && sample < count) logits[sample] = make_float4(red_green.x, red_green.y, blue, density);
    };
    write(row, colour.upper, geometry.tiles[0].upper.x);
    write(row + 8, colour.lower, geometry.tiles[0].lower.x);
}

// The block's rows of one layer, with a row for each unit. The padding spreads them over the banks.
struct alignas(16) Transposed {
    float units[HIDDEN][BLOCK_ROWS + 8];

    __device__ float2& pair(int unit, int sample) { return *reinterpret_cast<float2*>(&units[unit][sample]); }

    template <int WIDTH>
    __device__ void store(const Rows<WIDTH>& rows) {
#pragma unroll
        for (int i = 0; i < rows.TILES; i++) {
            int unit = i * TILE_COLUMNS + own_column(), sample = first_row_of_warp() + 2 * own_row();
            pair(unit, sample) = make_float2(rows.tiles[i].upper.x, rows.tiles[i].lower.x);
            pair(unit + 1, sample) = make_float2(rows.tiles[i].upper.y, rows.tiles[i].lower.y);
        }
    }
};

// A layer's gradient, shared among the block's warps. One side of every layer is HIDDEN wide, and a warp
// has 16 of those units as its rows.
template <int WIDTH>
struct LayerGradient {
    Rows<WIDTH> sums = {};

    // The whole block must call this.
    __device__ void add(const Rows<HIDDEN>& hidden, const Rows<WIDTH>& other, Transposed* shared) {
        __syncthreads();
        shared[0].store(hidden), shared[1].store(other);
        __syncthreads();
        int unit = first_row_of_warp() + own_row();
#pragma unroll 2
        for (int sample = own_column(); sample < BLOCK_ROWS + own_column(); sample += TILE_COLUMNS) {
            Tile left = {shared[0].pair(unit, sample), shared[0].pair(unit + 8, sample)};
#pragma unroll
            for (int i = 0; i < sums.TILES; i++)
                sums.tiles[i] = multiply_add(sums.tiles[i], left, shared[1].pair(i * TILE_COLUMNS + own_row(), sample));
        }
    }

    __device__ void write(float* gradients, int layer) const {
        auto put = [&](int unit, int other, float sum) {
            bool has_hidden_outputs = outputs_of(layer) == HIDDEN;
            int output = has_hidden_outputs ? unit : other, input = has_hidden_outputs ? other : unit;
            if (output < outputs_of(layer)) gradients[start_of(layer) + output * inputs_of(layer) + input] = sum;
        };
#pragma unroll
        for (int i = 0; i < sums.TILES; i++) {
            int unit = first_row_of_warp() + own_row(), other = i * TILE_COLUMNS + own_column();
            Tile tile = sums.tiles[i];
            put(unit, other, tile.upper.x), put(unit, other + 1, tile.upper.y);
            put(unit + 8, other, tile.lower.x), put(unit + 8, other + 1, tile.lower.y);
        }
    }
};

// A block takes one group of samples, and writes that group's row of `by_weights`.
extern "C" __global__ void __launch_bounds__(BLOCK, 2)
mlp_backward(int, const float* arranged, const float* features, const float* __restrict__ harmonics,
             const i64* __restrict__ owners, const float4* __restrict__ by_logits, float2* by_features,
             float* by_weights) {
    __shared__ Transposed shared[2];
    const float* transposes = arranged + ARRANGED;
    LayerGradient<FEATURES> density_in;
    LayerGradient<GEOMETRY> density_out;
    LayerGradient<COLOUR_INPUTS> colour_in;
    LayerGradient<HIDDEN> colour_middle;
    LayerGradient<TILE_COLUMNS> colour_out;
#pragma unroll 1
    for (int first = 0; first < GROUP; first += BLOCK_ROWS) {
        size_t row = size_t(blockIdx.x) * GROUP + first + first_row_of_warp() + own_row();
        Samples own = {row, row + 8};
        float4 by_upper = by_logits[own.upper], by_lower = by_logits[own.lower];
        auto hidden = relu(own.features(features).times<HIDDEN>(arranged + start_of(DENSITY_IN)));
        auto inputs = own.colour_inputs(harmonics, owners, hidden.times<GEOMETRY>(arranged + start_of(DENSITY_OUT)));
        auto middle = relu(inputs.times<HIDDEN>(arranged + start_of(COLOUR_IN)));
        hidden = relu(middle.times<HIDDEN>(arranged + start_of(COLOUR_MIDDLE)));

        auto colour_part = [](float4 by) {
            return own_column() == 0 ? make_float2(by.x, by.y) : make_float2(own_column() == 2 ? by.z : 0, 0);
        };
        auto by_colour = Rows<TILE_COLUMNS>{{{colour_part(by_upper), colour_part(by_lower)}}}.as_factor();
        colour_out.add(hidden, by_colour, shared);
        auto by_hidden = relu_backward(by_colour.times<HIDDEN>(transposes + start_of(COLOUR_OUT)), hidden);
        colour_middle.add(by_hidden, middle, shared);
        by_hidden = relu_backward(by_hidden.times<HIDDEN>(transposes + start_of(COLOUR_MIDDLE)), middle);
        colour_in.add(by_hidden, inputs, shared);
        auto by_geometry = by_hidden.times<GEOMETRY>(transposes + start_of(COLOUR_IN) + HARMONICS * HIDDEN);
        if (own_column() == 0) by_geometry.tiles[0].upper.x = by_upper.w, by_geometry.tiles[0].lower.x = by_lower.w;
        by_geometry = by_geometry.as_factor();

        // A second time, since the registers cannot hold it through the colour's layers.
        inputs = own.features(features);
        hidden = relu(inputs.times<HIDDEN>(arranged + start_of(DENSITY_IN)));
        density_out.add(hidden, by_geometry, shared);
        by_hidden = relu_backward(by_geometry.times<HIDDEN>(transposes + start_of(DENSITY_OUT)), hidden);
        density_in.add(by_hidden, inputs, shared);
        auto by_inputs = by_hidden.times<FEATURES>(transposes + start_of(DENSITY_IN));
#pragma unroll
        for (int i = 0; i < by_inputs.TILES; i++) {
            int level = (i * TILE_COLUMNS + own_column()) / 2;
            by_features[own.upper * LEVELS + level] = by_inputs.tiles[i].upper;
            by_features[own.lower * LEVELS + level] = by_inputs.tiles[i].lower;
        }
    }
    float* gradients = by_weights + size_t(blockIdx.x) * start_of(LAYERS);
    density_in.write(gradients, DENSITY_IN), density_out.write(gradients, DENSITY_OUT);
    colour_in.write(gradients, COLOUR_IN), colour_middle.write(gradients, COLOUR_MIDDLE);
    colour_out.write(gradients, COLOUR_OUT);
}
