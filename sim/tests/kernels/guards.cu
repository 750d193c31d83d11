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

// A whole warp reads one word of its peer, and its first lane lets the peer go.
CLUSTER_KERNEL(read_from_peer) {
  const u32 barrier = shared(pool);
  if (threadIdx.x == 0) init(barrier, 1), words()[0] = 6;
  cluster_sync();
  if (cluster_rank() == 1) return wait_in_cluster(barrier, 0);
  data[threadIdx.x] = *static_cast<u32*>(__cluster_map_shared_rank(words(), 1));
  if (!fault) __syncwarp();
  if (threadIdx.x == 0) arrive_in(barrier, 1);
}

// Of the four words that go to the peer, the last is padding.
CLUSTER_KERNEL(copied_padding) {
  const u32 barrier = shared(pool), peer = cluster_rank() ^ 1;
  init(barrier, 1);
  words()[0] = words()[1] = words()[2] = 8;
  PTX("fence.proxy.async;");
  expect(barrier, 16);
  cluster_sync();
  PTX("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], 16, "
      "[%2];",
      "r"(in_block(shared(words() + 4), peer)), "r"(shared(words())), "r"(in_block(barrier, peer)));
  wait(barrier, 0);
  data[blockIdx.x] = words()[6 + fault];
  cluster_sync();
}

KERNEL(bit_field) {
  volatile u32* const word = words();
  *word = (*word & ~7u) | 5;
  data[0] = *word & (fault ? 15 : 7);
}

KERNEL(exchanged) {
  const u32 old = atomicExch(words(), 1);
  data[0] = fault ? old : atomicExch(words(), 2);
}

// Between them, the two atomics decide every bit.
KERNEL(forced_bits) {
  atomicAnd(words(), fault == 1 ? 0x1F : 0xF);
  fault == 2 ? atomicXor(words(), 0xF) : atomicOr(words(), 0xF);
  atomicAnd(words() + 1, 0);
  data[0] = atomicAdd(words(), 0) + atomicAdd(words() + 1, 0);
}

enum { kByOne = 1, kFloatByZero, kByUnwrittenZero, kPlusUnwritten };

// `data` holds zeros.
KERNEL(times_zero) {
  const volatile u32* const unwritten = words();
  const u32 value = unwritten[0];
  const u32 factor = fault == kByUnwrittenZero ? ~unwritten[1] : data[1] + (fault == kByOne);
  data[0] = value * factor + (fault == kPlusUnwritten ? unwritten[2] : 7);
  data[2] = u64(value) * data[1] >> 20;
  if (fault == kFloatByZero) data[3] = __uint_as_float(value) * __uint_as_float(data[1]) > 0;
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
    if (fault == 3) asm volatile("mov.u32 %0, 7;" : "+r"(value));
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

// The second product goes to other columns of the first one's accumulator.
KERNEL(two_products) {
  const u32 done = shared(pool), address = done + 8;
  for (u32 at = threadIdx.x; at < 1024; at += 32) words()[at] = 0x3C003C00;
  if (threadIdx.x == 0) init(done, 1);
  PTX("fence.proxy.async;");
  PTX("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], 32;", "r"(address));
  __syncwarp();
  const u32 sums = reinterpret_cast<u32*>(pool)[2];
  if (elect()) {
    const u64 ones = Tile{shared(words()), 128, 16}.descriptor(0) | 1ull << 46;
    for (u32 second = 0; second < 2; ++second) {
      PTX("tcgen05.mma.cta_group::1.kind::f16 [%0], %1, %1, %2, 0;", "r"(sums + second * fault * 8),
          "l"(ones), "r"(1 << 4 | 16 / 8 << 17 | 128 / 16 << 24));
    }
    PTX("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];", "r"(done));
  }
  wait(done, 0);
  PTX("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, 32;", "r"(sums));
}
