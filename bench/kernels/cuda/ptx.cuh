#pragma once

// Thin wrappers of PTX, for the workloads and the simulator's tests.

using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

struct alignas(64) TensorMap {
  char opaque[128];
};

extern __shared__ __align__(1024) char pool[];

// A test takes out one piece of synchronisation at a time, by the name given here.
#define UNLESS_OMITTED(name) if (omit != name)

#if IS_FP8
#define DEPTH "k32"
#define KIND ".kind::f8f6f4"
#else
#define DEPTH "k16"
#define KIND ".kind::f16"
#endif

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")

__device__ u32 shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ u32 cluster_rank() {
  u32 rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

__device__ u32 in_block(u32 address, u32 rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

__device__ void cluster_sync() { PTX("barrier.cluster.arrive; barrier.cluster.wait;"); }

__device__ bool elect() {
  u32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected;
}

__device__ void init(u32 barrier, u32 count) {
  PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(barrier), "r"(count));
}

__device__ void arrive(u32 barrier) { PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(barrier)); }

__device__ void arrive_in(u32 barrier, u32 rank) {
  PTX("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];", "r"(in_block(barrier, rank)));
}

__device__ void expect(u32 barrier, u32 bytes) {
  PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(barrier), "r"(bytes));
}

__device__ void wait(u32 barrier, u32 parity) {
  PTX("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }",
      "r"(barrier), "r"(parity));
}

// Also acquires what threads of other blocks released when they arrived.
__device__ void wait_in_cluster(u32 barrier, u32 parity) {
  PTX("{ .reg .pred p; again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%0], %1; "
      "@!p bra again; }",
      "r"(barrier), "r"(parity));
}

__device__ void bulk_load(u32 to, const void* from, u32 bytes, u32 barrier) {
  PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];",
      "r"(to), "l"(from), "r"(bytes), "r"(barrier));
}

// A tile of `rows` by 64 halves in shared memory, cut into strips that are one swizzle wide.
// K-major, a strip has every row and part of K. MN-major, it has part of the rows and all of K.
struct Tile {
  u32 address, rows, span;
  bool mn_major;

  __device__ u32 strip_bytes() const { return span * (mn_major ? 64 : rows); }
  __device__ u32 strips() const { return rows * 128 / strip_bytes(); }
  __device__ int x(u32 strip, int row, int k) const {
    return (mn_major ? row : k) + strip * span / 2;
  }
  __device__ int y(int row, int k) const { return mn_major ? k : row; }

  // The fields that wgmma and tcgen05 share, for 16 of K from row `first` on.
  __device__ u64 descriptor(u32 step, u32 first = 0) const {
    const u32 along = mn_major ? first * 2 : step * 32;
    const u32 across = mn_major ? step * 16 : first;
    const u32 start = address + along / span * strip_bytes() + along % span + across * span;
    const bool swapped = mn_major && span == 16;
    const u64 leading = swapped ? 8 * span : strip_bytes();
    const u64 stride = swapped ? strip_bytes() : 8 * span;
    return (start & 0x3FFFF) >> 4 | leading >> 4 << 16 | stride >> 4 << 32;
  }
  // 0 for no swizzle, then 1, 2 and 3 from the widest down.
  __device__ u64 swizzle_code() const {
    return span == 16 ? 0 : span == 128 ? 1 : span == 64 ? 2 : 3;
  }
};

// D = A·Bᵀ + C. C may be null.
struct Problem {
  int m, n, k, span, omit;
};
