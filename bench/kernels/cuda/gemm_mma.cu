// 64 by 64 tiles on mma.sync, fed by two stages of cp.async. Launched with 128 threads.
#include "ptx.cuh"

enum { kCopyWait = 1, kBarrierAfterCopy, kBarrierBeforeRefill };

constexpr u32 kTileBytes = 64 * 128;

__device__ u32 chunk_at(u32 tile, u32 row, u32 chunk) {
  return tile + row * 128 + (chunk ^ row % 8) * 16;
}

// Copies 64 by 64 of a row-major matrix, with zeros past its edges.
__device__ void copy_tile(u32 tile, const u16* matrix, int height, int width, int top, int left) {
  for (u32 at = threadIdx.x; at < 512; at += 128) {
    const int row = top + at / 8, column = left + at % 8 * 8;
    const bool inside = row < height && column < width;
    PTX("cp.async.cg.shared.global [%0], [%1], 16, %2;", "r"(chunk_at(tile, at / 8, at % 8)),
        "l"(matrix + row * width + column), "r"(inside ? 16 : 0));
  }
}

// Loads 16 rows by 16 of K as four matrices: rows first, then K.
template <bool MnMajor>
__device__ void load_fragment(u32 (&out)[4], u32 tile, u32 first, u32 step) {
  const u32 lane = threadIdx.x % 32, rows = first + lane / 8 % 2 * 8, k = step * 16 + lane / 16 * 8;
  if (MnMajor) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                 : "r"(chunk_at(tile, k + lane % 8, rows / 8)));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                 : "r"(chunk_at(tile, rows + lane % 8, k / 8)));
  }
}

extern "C" __global__ void gemm(const u16* a, const u16* b, const float* c, float* d, Problem p) {
  const int omit = OMIT, top = blockIdx.x * 64, left = blockIdx.y * 64;
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const auto row_of = [&](int i) { return top + warp * 16 + lane / 4 + i / 2 % 2 * 8; };
  const auto column_of = [&](int i) { return left + i / 4 * 8 + lane % 4 * 2 + i % 2; };
  const auto fetch = [&](int k) {
    const u32 stage = shared(pool) + k / 64 % 2 * 2 * kTileBytes;
    if (k < p.k) {
      A_MN ? copy_tile(stage, a, p.k, p.m, k, top) : copy_tile(stage, a, p.m, p.k, top, k);
      B_MN ? copy_tile(stage + kTileBytes, b, p.k, p.n, k, left)
           : copy_tile(stage + kTileBytes, b, p.n, p.k, left, k);
    }
    PTX("cp.async.commit_group;");
  };

  float sum[32];
#pragma unroll
  for (int i = 0; i < 32; ++i) {
    sum[i] = c && row_of(i) < p.m && column_of(i) < p.n ? c[row_of(i) * p.n + column_of(i)] : 0;
  }
  fetch(0);
  for (int k = 0; k < p.k; k += 64) {
    fetch(k + 64);
    UNLESS_OMITTED(kCopyWait) PTX("cp.async.wait_group 1;");
    UNLESS_OMITTED(kBarrierAfterCopy) __syncthreads();
    const u32 stage = shared(pool) + k / 64 % 2 * 2 * kTileBytes;
    for (u32 step = 0; step < 4; ++step) {
      u32 x[4], y[4];
      load_fragment<A_MN>(x, stage, warp * 16, step);
#pragma unroll
      for (int j = 0; j < 8; ++j) {
        if (j % 2 == 0) load_fragment<B_MN>(y, stage + kTileBytes, j * 8, step);
        asm("mma.sync.aligned.m16n8" DEPTH ".row.col.f32." TYPE "." TYPE
            ".f32 "
            "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(sum[4 * j]), "+f"(sum[4 * j + 1]), "+f"(sum[4 * j + 2]), "+f"(sum[4 * j + 3])
            : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[j % 2]), "r"(y[j % 2 + 2]));
      }
    }
    UNLESS_OMITTED(kBarrierBeforeRefill) __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 32; ++i) {
    if (row_of(i) < p.m && column_of(i) < p.n) d[row_of(i) * p.n + column_of(i)] = sum[i];
  }
}
