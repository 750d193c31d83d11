// 128 by 128 tiles on wgmma. Warpgroup 0 feeds two others through TMA, two blocks share B by
// multicast, and the result leaves through TMA. Launched with 384 threads.
#include "ptx.cuh"

enum {
  kClusterSyncAfterInit = 1,
  kEmptyWait,
  kFullWait,
  kWgmmaFence,
  kWgmmaWait,
  kEmptyArrive,
  kProxyFence,
  kBarrierBeforeStore,
  kStoreWait,
  kClusterSyncBeforeExit,
};

constexpr u32 kStages = 2, kTileBytes = 128 * 128;

#if IS_FP8
#define MAJORS ""
#else
#define MAJORS ", %66, %67"
#endif

#define EIGHT(i)                                                                        \
  "+f"(sum[i]), "+f"(sum[i + 1]), "+f"(sum[i + 2]), "+f"(sum[i + 3]), "+f"(sum[i + 4]), \
      "+f"(sum[i + 5]), "+f"(sum[i + 6]), "+f"(sum[i + 7])
#define ACCUMULATOR \
  EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24), EIGHT(32), EIGHT(40), EIGHT(48), EIGHT(56)

__device__ void multiply(float (&sum)[64], u64 a, u64 b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n128" DEPTH ".f32." TYPE "." TYPE
               " {"
               "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
               "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
               "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
               "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, "
               "%64, %65, 1, 1, 1" MAJORS ";"
               : ACCUMULATOR
               : "l"(a), "l"(b), "n"(A_MN), "n"(B_MN));
}

extern "C" __global__ void __cluster_dims__(2, 1, 1) __launch_bounds__(384)
    gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, const float* c,
         const __grid_constant__ TensorMap d, Problem p) {
  const int omit = OMIT, top = blockIdx.x * 128, left = blockIdx.y * 128;
  const u32 group = threadIdx.x / 128, thread = threadIdx.x % 128, trips = (p.k + 63) / 64;
  const auto full = [](u32 trip) { return shared(pool) + trip % kStages * 8; };
  const auto empty = [&](u32 trip) { return full(trip) + kStages * 8; };
  const auto tile = [&](u32 trip, u32 operand) {
    return Tile{shared(pool) + 1024 + (trip % kStages * 2 + operand) * kTileBytes, 128, u32(SPAN),
                operand == 0 ? bool(A_MN) : bool(B_MN)};
  };

  if (threadIdx.x < kStages) {
    init(full(threadIdx.x), 2);
    init(empty(threadIdx.x), 4);
  }
  __syncthreads();
  UNLESS_OMITTED(kClusterSyncAfterInit) cluster_sync();

  if (group == 0) {
    PTX("setmaxnreg.dec.sync.aligned.u32 40;");
    for (u32 trip = 0; thread == 0 && trip < trips; ++trip) {
      UNLESS_OMITTED(kEmptyWait) wait(empty(trip), trip / kStages % 2 ^ 1);
      expect(full(trip), 2 * kTileBytes);
      // A block may have no strip of B to send, and its peer must still not get a phase ahead.
      arrive_in(full(trip), cluster_rank() ^ 1);
      const Tile x = tile(trip, 0), y = tile(trip, 1);
      for (u32 strip = 0; strip < x.strips(); ++strip) {
        PTX("cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes "
            "[%0], [%1, {%2, %3}], [%4];",
            "r"(x.address + strip * x.strip_bytes()), "l"(&a), "r"(x.x(strip, top, trip * 64)),
            "r"(x.y(top, trip * 64)), "r"(full(trip)));
      }
      for (u32 strip = cluster_rank(); strip < y.strips(); strip += 2) {
        PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
            ".multicast::cluster [%0], [%1, {%2, %3}], [%4], 3;",
            "r"(y.address + strip * y.strip_bytes()), "l"(&b), "r"(y.x(strip, left, trip * 64)),
            "r"(y.y(left, trip * 64)), "r"(full(trip)));
      }
    }
  } else {
    PTX("setmaxnreg.inc.sync.aligned.u32 232;");
    const int first = (group - 1) * 64;
    const auto row_of = [&](int i) {
      return first + thread / 32 * 16 + thread % 32 / 4 + i / 2 % 2 * 8;
    };
    const auto column_of = [&](int i) { return i / 4 * 8 + thread % 4 * 2 + i % 2; };
    float sum[64];
#pragma unroll
    for (int i = 0; i < 64; ++i) {
      const int row = top + row_of(i), column = left + column_of(i);
      sum[i] = c && row < p.m && column < p.n ? c[row * p.n + column] : 0;
    }
    for (u32 trip = 0; trip < trips; ++trip) {
      UNLESS_OMITTED(kFullWait) wait(full(trip), trip / kStages % 2);
      UNLESS_OMITTED(kWgmmaFence) asm volatile("wgmma.fence.sync.aligned;" : ACCUMULATOR);
      const Tile x = tile(trip, 0), y = tile(trip, 1);
#pragma unroll
      for (u32 step = 0; step < 4; ++step) {
        multiply(sum, x.descriptor(step, first) | x.swizzle_code() << 62,
                 y.descriptor(step) | y.swizzle_code() << 62);
      }
      PTX("wgmma.commit_group.sync.aligned;");
      UNLESS_OMITTED(kWgmmaWait) asm volatile("wgmma.wait_group.sync.aligned 0;" : ACCUMULATOR);
      UNLESS_OMITTED(kEmptyArrive) if (thread < 2) arrive_in(empty(trip), thread);
    }

    float* staging = reinterpret_cast<float*>(pool + 1024 + kStages * 2 * kTileBytes);
#pragma unroll
    for (int i = 0; i < 64; ++i) staging[row_of(i) * 128 + column_of(i)] = sum[i];
    UNLESS_OMITTED(kProxyFence) PTX("fence.proxy.async.shared::cta;");
    UNLESS_OMITTED(kBarrierBeforeStore) PTX("bar.sync %0, 128;", "r"(group));
    if (thread == 0) {
      PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];", "l"(&d),
          "r"(left), "r"(top + first), "r"(shared(staging + first * 128)));
      PTX("cp.async.bulk.commit_group;");
      UNLESS_OMITTED(kStoreWait) PTX("cp.async.bulk.wait_group 0;");
    }
  }
  UNLESS_OMITTED(kClusterSyncBeforeExit) cluster_sync();
}
