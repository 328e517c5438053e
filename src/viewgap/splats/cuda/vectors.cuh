// Three-vectors.
#pragma once

struct Vector {
    float x, y, z;
};

__device__ inline Vector vector_at(const float* p) { return {p[0], p[1], p[2]}; }
__device__ inline void store(float* p, Vector v) { p[0] = v.x, p[1] = v.y, p[2] = v.z; }
__device__ inline Vector operator+(Vector a, Vector b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ inline Vector operator-(Vector a, Vector b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ inline Vector operator*(Vector a, Vector b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
__device__ inline Vector operator*(float s, Vector v) { return {s * v.x, s * v.y, s * v.z}; }
__device__ inline float dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

__device__ inline Vector cross(Vector a, Vector b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

// A 3 x 3 matrix, by rows.
struct Matrix {
    Vector x, y, z;
};

__device__ inline Matrix matrix_at(const float* p) {
    return {vector_at(p), vector_at(p + 3), vector_at(p + 6)};
}

__device__ inline Vector operator*(const Matrix& m, Vector column) {
    return {dot(m.x, column), dot(m.y, column), dot(m.z, column)};
}

__device__ inline Vector operator*(Vector row, const Matrix& m) {
    return row.x * m.x + row.y * m.y + row.z * m.z;
}
