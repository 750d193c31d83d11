// State that a card keeps in memory, and values that mean nothing. Each kernel is right when
// `fault` is 0.

enum { kWhileLive = 1, kNotInvalidated };

KERNEL(barrier_memory) {
  if (threadIdx.x != 0) return;
  volatile u32* const same_bytes = reinterpret_cast<u32*>(pool);
  init(shared(pool), 1);
  if (fault == kWhileLive) same_bytes[1] = 0;
  arrive(shared(pool));
  wait(shared(pool), 0);
  if (fault == 0) PTX("mbarrier.inval.shared.b64 [%0];", "r"(shared(pool)));
  same_bytes[0] = 0;
}

enum { kInFlight = 1, kNoRelease, kNoAcquire };

__device__ void load_box(const TensorMap* map, u32 barrier) {
  expect(barrier, 128);
  PTX("cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, "
      "{0}], [%2];",
      "r"(shared(words())), "l"(map), "r"(barrier));
}

extern "C" __global__ void moved_map(u32* data, int fault, TensorMap* map) {
  const u32 barrier = shared(pool);
  init(barrier, 1);
  load_box(map, barrier);
  if (fault != kInFlight) wait(barrier, 0);
  PTX("tensormap.replace.tile.global_address.global.b1024.b64 [%0], %1;", "l"(map), "l"(data + 64));
  if (fault != kNoRelease) PTX("fence.proxy.tensormap::generic.release.gpu;");
  if (fault != kNoAcquire) PTX("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;", "l"(map));
  wait(barrier, 0);
  load_box(map, barrier);
  wait(barrier, 1);
  data[255] = words()[1];
}

CLUSTER_KERNEL(write_to_peer) {
  if (!fault) cluster_sync();
  static_cast<u32*>(__cluster_map_shared_rank(words(), cluster_rank() ^ 1))[threadIdx.x] = 1;
  cluster_sync();
  data[blockIdx.x * 64 + threadIdx.x] = words()[threadIdx.x];
}

// Every thread also loads past the first array, and discards what it gets there.
KERNEL(two_arrays) {
  __shared__ u32 first[64], second[64];
  first[threadIdx.x + (fault == 2)] = 1;
  if (fault == 2 && threadIdx.x == 0) first[0] = 1;
  if (fault != 2) second[threadIdx.x] = 2;
  __syncthreads();
  const u32 next = static_cast<volatile u32*>(first)[threadIdx.x + 1];
  data[threadIdx.x] = threadIdx.x < 63 + (fault == 1) ? next : 0;
  if (fault != 2) data[64 + threadIdx.x] = second[63 - threadIdx.x];
}

enum { kToResult = 1, kToAddress, kToBranch, kThroughShared, kThroughShuffle, kMaskedTooLittle };

// Only the low half of each word is written.
KERNEL(half_written) {
  volatile u32* const own = words() + threadIdx.x;
  *reinterpret_cast<volatile u16*>(own) = 3;
  u32 word = *own;
  if (fault == kThroughShared) {
    own[64] = word + 1;
    word = own[64];
  }
  if (fault == kThroughShuffle) word = __shfl_xor_sync(~0u, word, 1);
  if (fault == kToAddress) data[word >> 31] = data[2];
  if (fault == kToBranch) {
    if (word > 100) PTX("nanosleep.u32 1;");
  }
  const bool keeps_all = fault == kToResult || fault == kThroughShared || fault == kThroughShuffle;
  data[64 + threadIdx.x] = word & (keeps_all ? ~0u : fault == kMaskedTooLittle ? 0x1FFFF : 0xFFFF);
}

// Two warps use the same lanes of tensor memory in turn. The first relies on its registers.
KERNEL(tensor_handover) {
  if (threadIdx.x < 32)
    PTX("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], 32;", "r"(shared(words())));
  __syncthreads();
  const u32 at = words()[0];
  if (threadIdx.x < 32) {
    PTX("tcgen05.st.sync.aligned.32x32b.x1.b32 [%0], {7}; tcgen05.wait::st.sync.aligned;", "r"(at));
    u32 value;
    asm volatile("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1];" : "=r"(value) : "r"(at));
    if (fault != 2) data[threadIdx.x] = value;
    if (fault == 0) PTX("tcgen05.wait::ld.sync.aligned;");
    PTX("tcgen05.fence::before_thread_sync;");
  }
  __syncthreads();
  if (threadIdx.x >= 128) {
    PTX("tcgen05.fence::after_thread_sync;");
    PTX("tcgen05.st.sync.aligned.32x32b.x1.b32 [%0], {8}; tcgen05.wait::st.sync.aligned;", "r"(at));
    PTX("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, 32;", "r"(at));
  }
}
