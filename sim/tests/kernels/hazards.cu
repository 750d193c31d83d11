// Small kernels, each right when `fault` is 0 and wrong in one way otherwise.

KERNEL(exchange) {
  words()[threadIdx.x] = threadIdx.x;  // exchange: write
  if (fault != 1) __syncthreads();
  data[threadIdx.x] = words()[fault == 2 ? 64 : threadIdx.x ^ 32];  // exchange: read
}

KERNEL(exchange_in_warp) {
  words()[threadIdx.x] = 7;
  if (!fault) __syncwarp();
  data[threadIdx.x] = words()[threadIdx.x ^ 1];
}

// Every lane reads a word that one of them then replaces.
KERNEL(broadcast) {
  if (threadIdx.x >= 32) return;
  data[1 + threadIdx.x] = data[0];
  if (!fault) __syncwarp();
  if (threadIdx.x == 0) data[0] = 1;
}

KERNEL(counter) {
  if (threadIdx.x == 0 && !fault) *static_cast<volatile u32*>(words()) = 0;
  __syncthreads();
  data[threadIdx.x] = atomicAdd(words(), 1);
}

// Warp 0 loads eight bytes and needs five, as a compiler does it. Warp 1 writes the seventh.
KERNEL(widened_load) {
  const u32 at = shared(words() + threadIdx.x % 32 * 2);
  if (threadIdx.x >= 32) {
    PTX("st.shared.u8 [%0+6], 3;", "r"(at));
    return;
  }
  PTX("st.shared.u32 [%0], 1; st.shared.u8 [%0+4], 2;", "r"(at));
  u32 low, high;
#define LOAD(mask) \
  asm volatile(mask "ld.shared.v2.u32 {%0, %1}, [%2];" : "=r"(low), "=r"(high) : "r"(at) : "memory")
  if (fault == 0) LOAD(".pragma \"used_bytes_mask 31\";");
  if (fault == 1) LOAD("");
  if (fault == 2) LOAD(".pragma \"used_bytes_mask 0x7f\";");
#undef LOAD
  data[threadIdx.x] = low + (high & 0xFF);
}

KERNEL(neighbouring_bytes) {
  reinterpret_cast<char*>(data)[blockIdx.x % 2 * (64 - fault) + threadIdx.x] = blockIdx.x;
}

KERNEL(producer_and_consumer) {
  if (threadIdx.x < 32) {
    words()[threadIdx.x] = 5;
    if (fault != 1) PTX("bar.arrive 3, 64;");
    PTX("bar.sync 4, 64;");
  } else {
    if (fault != 2) PTX("bar.sync 3, 64;");
    data[threadIdx.x] = words()[threadIdx.x - 32];
    PTX("bar.arrive 4, 64;");
  }
}

// Block 0 needs what block 1 computes.
KERNEL(flag) {
  volatile u32* flag = data + 64;
  if (blockIdx.x == 1) {
    data[threadIdx.x] = 9;
    __syncthreads();
    if (fault != 1) __threadfence();
    if (threadIdx.x == 0 && fault != 3) *flag = 1;
  } else {
    while (threadIdx.x == 0 && fault != 2 && *flag == 0) {
    }
    __threadfence();
    __syncthreads();
    data[128 + threadIdx.x] = data[threadIdx.x];
  }
}

KERNEL(lock) {
  while (atomicCAS(data, 0, 1) != 0 && !fault) {
  }
  __threadfence();
  data[1] += 1;
  __threadfence();
  atomicExch(data, 0);
}

// Every block waits for all the others, and its threads take turns with the one that polls.
KERNEL(grid_barrier) {
  volatile u32* count = data;
  if (threadIdx.x == 0) atomicAdd(data, 1);
  while (__syncthreads_or(threadIdx.x == 0 && *count < gridDim.x)) {
  }
}

KERNEL(tickets) { data[1 + atomicAdd(data, 1)] = threadIdx.x; }

CLUSTER_KERNEL(peers) {
  words()[threadIdx.x] = cluster_rank() + 1;
  if (fault != 1) cluster_sync();
  data[blockIdx.x * 64 + threadIdx.x] =
      static_cast<u32*>(__cluster_map_shared_rank(words(), cluster_rank() ^ 1))[threadIdx.x];
  if (fault != 2) cluster_sync();
}

KERNEL(store_through_tma) {
  words()[threadIdx.x] = threadIdx.x;
  if (fault != 1) PTX("fence.proxy.async;");
  __syncthreads();
  if (threadIdx.x == 0) {
    PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;", "l"(data),
        "r"(shared(words())));
    PTX("cp.async.bulk.commit_group;");
    if (fault == 2) PTX("cp.async.bulk.wait_group.read 0;");
    if (fault != 2) PTX("cp.async.bulk.wait_group 0;");
  }
}

// Warp 1 sums `trips` rows of 32 words, which thread 0 loads through two stages, each in two
// halves. The fault is in the low byte of the argument, and the trips above it.
enum { kEarlyRelease = 1, kWrongParity, kTooManyBytes, kTooFewBytes, kTooFewArrivals, kExtraTrip };

KERNEL(pipeline) {
  const u32 trips = fault >> 8, full = shared(pool), empty = full + 16;
  fault &= 0xFF;
  if (threadIdx.x < 2) {
    init(full + threadIdx.x * 8, 1);
    init(empty + threadIdx.x * 8, fault == kTooFewArrivals ? 33 : 32);
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    for (u32 trip = 0; trip < trips; ++trip) {
      const u32 barrier = full + trip % 2 * 8, stage = shared(words() + trip % 2 * 32);
      wait(empty + trip % 2 * 8, trip / 2 % 2 ^ 1);
      expect(barrier, fault == kTooManyBytes ? 144 : fault == kTooFewBytes ? 64 : 128);
      bulk_load(stage, data + 32 + trip * 32, 64, barrier);
      bulk_load(stage + 64, data + 48 + trip * 32, 64, barrier);
    }
  } else if (threadIdx.x >= 32) {
    u32 sum = 0;
    for (u32 trip = 0; trip < trips + (fault == kExtraTrip); ++trip) {
      wait(full + trip % 2 * 8, trip / 2 % 2 ^ (fault == kWrongParity));  // pipeline: wait
      if (fault == kEarlyRelease) arrive(empty + trip % 2 * 8);
      sum += words()[trip % 2 * 32 + threadIdx.x - 32];
      if (fault != kEarlyRelease) arrive(empty + trip % 2 * 8);
    }
    data[threadIdx.x - 32] = sum;
  }
}

KERNEL(gives_up) {
  if (threadIdx.x != 0) return;
  init(shared(pool), 1);
  for (u32 done = 0; !done && data[0] < 100; ++data[0]) {
    asm volatile(
        "{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
        : "=r"(done)
        : "r"(shared(pool))
        : "memory");
  }
}

KERNEL(stray) {
  if (fault == 1) data[256] = 0;
  if (fault == 2) data[0] = data[-1];
  if (fault == 3) words()[8192 - 256] = 0;
  if (fault == 4) PTX("st.global.v2.u32 [%0], {0, 0};", "l"(data + 1));
  if (fault == 5) arrive(shared(pool));
  while (fault == 6) PTX("nanosleep.u32 1;");
}

// Every block from the third on fails, and leaves its number for the host.
KERNEL(assertion) {
  if (blockIdx.x >= 2) {
    data[0] = blockIdx.x;
    __trap();
  }
}

KERNEL(traffic) {
  const u32 lane = threadIdx.x;
  const u32 value = data[lane * fault];                                       // traffic: load
  words()[lane * fault] = value;                                              // traffic: store
  if (lane < 8) reinterpret_cast<uint4*>(words() + 4096)[lane * fault] = {};  // traffic: wide
}

#if __CUDA_ARCH__ >= 1000
KERNEL(tensor_memory) {
  const u32 warp = threadIdx.x / 32;
  if (warp == 0) {
    if (fault == 1) PTX("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;");
    PTX("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], %1;", "r"(shared(words())),
        "r"(fault == 2 ? 48 : 32));
  }
  __syncthreads();
  const u32 lane = fault == 3 ? 64 : fault == 4 ? 0 : warp * 32;
  const u32 at = words()[0] + (lane << 16) + (fault == 5 ? 32 : 0);
  if (fault != 6)
    PTX("tcgen05.st.sync.aligned.32x32b.x1.b32 [%0], {7}; tcgen05.wait::st.sync.aligned;", "r"(at));
  asm volatile("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1]; tcgen05.wait::ld.sync.aligned;"
               : "=r"(data[threadIdx.x])
               : "r"(at));
  __syncthreads();
  if (fault != 7 && (warp == 0 || fault == 8)) {
    PTX("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, 32;", "r"(words()[0]));
  }
}

// A tensor core multiplies ones that the threads have stored.
KERNEL(multiply_stores) {
  const u32 done = shared(pool), address = done + 8;
  for (u32 at = threadIdx.x; at < 1024; at += 64) words()[at] = 0x3C003C00;
  if (threadIdx.x == 0) init(done, 1);
  if (!fault) PTX("fence.proxy.async;");
  __syncthreads();
  if (threadIdx.x >= 32) return;
  PTX("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], 32;", "r"(address));
  const u32 sums = reinterpret_cast<u32*>(pool)[2];
  if (elect()) {
    const u64 ones = Tile{shared(words()), 128, 16}.descriptor(0) | 1ull << 46;
    PTX("tcgen05.mma.cta_group::1.kind::f16 [%0], %1, %1, %2, 0;", "r"(sums), "l"(ones),
        "r"(1 << 4 | 8 / 8 << 17 | 128 / 16 << 24));
    PTX("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];", "r"(done));
  }
  wait(done, 0);
  PTX("tcgen05.fence::after_thread_sync;");
  asm volatile("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1]; tcgen05.wait::ld.sync.aligned;"
               : "=r"(data[threadIdx.x])
               : "r"(sums));
  PTX("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, 32;", "r"(sums));
}
#endif
