// Tiles of 128 by 128 for each block on tcgen05, alone or in pairs (BLOCKS is 1 or 2). A block
// walks along N. Warps 0 to 3 move the accumulator, 4 loads and 5 multiplies: 192 threads.
#include "ptx.cuh"

enum {
  kSyncAfterInit = 1,
  kEmptyWait,
  kFullWait,
  kReadyWait,
  kFenceBeforeMultiply,
  kEmptyCommit,
  kDoneWait,
  kFenceBeforeLoad,
  kLoadWait,
  kStoreWait,
  kFenceBeforeReady,
  kSyncBeforeFree,
};

#if BLOCKS == 1
#define GROUP ".cta_group::1"
#else
#define GROUP ".cta_group::2"
#endif

constexpr u32 kStages = 2, kTileBytes = 128 * 128;

__device__ void commit(u32 barrier) {
  PTX("tcgen05.commit" GROUP
      ".mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%0], %1;",
      "r"(barrier), "h"(u16((1 << BLOCKS) - 1)));
}

__device__ void load(const Tile& tile, const TensorMap& map, int row, int k, u32 barrier) {
  for (u32 strip = 0; strip < tile.strips(); ++strip) {
    PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes" GROUP
        " [%0], [%1, {%2, %3}], [%4];",
        "r"(tile.address + strip * tile.strip_bytes()), "l"(&map), "r"(tile.x(strip, row, k)),
        "r"(tile.y(row, k)), "r"(barrier));
  }
}

extern "C" __global__ void __cluster_dims__(BLOCKS, 1, 1)
    gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, const float* c,
         float* d, Problem p) {
  const int omit = OMIT, top = blockIdx.x * 128;
  const u32 warp = threadIdx.x / 32, rank = cluster_rank(), trips = (p.k + 63) / 64;
  const auto full = [](u32 trip) { return shared(pool) + trip % kStages * 8; };
  const auto empty = [&](u32 trip) { return full(trip) + kStages * 8; };
  const u32 ready = empty(0) + kStages * 8, done = ready + 8;
  u32* allocation = reinterpret_cast<u32*>(pool + 512);
  const auto tile = [&](u32 trip, u32 operand) {
    return Tile{shared(pool) + 1024 + (trip % kStages * 2 + operand) * kTileBytes,
                operand == 0 ? 128u : 128u / BLOCKS, u32(SPAN),
                operand == 0 ? bool(A_MN) : bool(B_MN)};
  };

  // A pair allocates together, so each block must know that the other has started.
  if (BLOCKS == 2) cluster_sync();
  if (warp == 0) {
    if (elect()) {
      for (u32 stage = 0; stage < kStages; ++stage) init(full(stage), 1), init(empty(stage), 1);
      init(ready, 128 * BLOCKS);
      init(done, 1);
    }
    PTX("tcgen05.alloc" GROUP ".sync.aligned.shared::cta.b32 [%0], 128;", "r"(shared(allocation)));
  }
  UNLESS_OMITTED(kSyncAfterInit) cluster_sync();
  const u32 accumulator = *allocation;

  u32 trip = 0, parity = 0;
  for (int left = blockIdx.y * 128; left < p.n; left += gridDim.y * 128, parity ^= 1) {
    if (warp == 4 && elect()) {
      for (u32 k = 0; k < trips * 64; k += 64, ++trip) {
        UNLESS_OMITTED(kEmptyWait) wait(empty(trip), trip / kStages % 2 ^ 1);
        if (rank == 0) expect(full(trip), (BLOCKS + 1) * kTileBytes);
        load(tile(trip, 0), a, top, k, in_block(full(trip), 0));
        load(tile(trip, 1), b, left + rank * 64, k, in_block(full(trip), 0));
      }
    } else if (warp == 5 && rank == 0 && elect()) {
      constexpr u32 kShape = 1 << 4 | IS_BF16 << 7 | IS_BF16 << 10 | A_MN << 15 | B_MN << 16 |
                             128 / 8 << 17 | 128 * BLOCKS / 16 << 24;
      UNLESS_OMITTED(kReadyWait) wait(ready, parity);
      UNLESS_OMITTED(kFenceBeforeMultiply) PTX("tcgen05.fence::after_thread_sync;");
      for (u32 k = 0; k < trips; ++k, ++trip) {
        UNLESS_OMITTED(kFullWait) wait(full(trip), trip / kStages % 2);
        const Tile x = tile(trip, 0), y = tile(trip, 1);
        const u64 fixed = 1ull << 46 | x.swizzle_code() << 62;
        for (u32 step = 0; step < 4; ++step) {
          PTX("tcgen05.mma" GROUP KIND " [%0], %1, %2, %3, 1;", "r"(accumulator),
              "l"(x.descriptor(step) | fixed), "l"(y.descriptor(step) | fixed), "r"(kShape));
        }
        UNLESS_OMITTED(kEmptyCommit) commit(empty(trip));
      }
      commit(done);
    } else if (warp < 4) {
      const int row = top + threadIdx.x;
      const u32 lanes = accumulator + (warp * 32 << 16);
      for (int column = 0; column < 128; column += 4) {
        const bool inside = c && row < p.m && left + column < p.n;
        const float4 v =
            inside ? *reinterpret_cast<const float4*>(c + row * p.n + left + column) : float4{};
        PTX("tcgen05.st.sync.aligned.32x32b.x4.b32 [%0], {%1, %2, %3, %4};", "r"(lanes + column),
            "f"(v.x), "f"(v.y), "f"(v.z), "f"(v.w));
      }
      UNLESS_OMITTED(kStoreWait) PTX("tcgen05.wait::st.sync.aligned;");
      UNLESS_OMITTED(kFenceBeforeReady) PTX("tcgen05.fence::before_thread_sync;");
      arrive_in(ready, 0);
      UNLESS_OMITTED(kDoneWait) wait(done, parity);
      UNLESS_OMITTED(kFenceBeforeLoad) PTX("tcgen05.fence::after_thread_sync;");
      for (int column = 0; column < 128; column += 4) {
        float4 v;
        asm volatile("tcgen05.ld.sync.aligned.32x32b.x4.b32 {%0, %1, %2, %3}, [%4];"
                     : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
                     : "r"(lanes + column));
        UNLESS_OMITTED(kLoadWait) PTX("tcgen05.wait::ld.sync.aligned;");
        if (row < p.m && left + column < p.n)
          *reinterpret_cast<float4*>(d + row * p.n + left + column) = v;
      }
    }
  }

  UNLESS_OMITTED(kSyncBeforeFree) cluster_sync();
  if (warp == 0) {
    PTX("tcgen05.relinquish_alloc_permit" GROUP ".sync.aligned;");
    PTX("tcgen05.dealloc" GROUP ".sync.aligned.b32 %0, 128;", "r"(accumulator));
  }
}
