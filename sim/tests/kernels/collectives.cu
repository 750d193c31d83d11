// Instructions that several threads execute as one. Each kernel is right when `fault` is 0.

// Runs with 44 threads, so the second warp is short.
KERNEL(short_warp) {
  u32 sum = threadIdx.x;
  for (u32 step = 16; step != 0; step /= 2) {
    const u32 other = __shfl_down_sync(~0u, sum, step);
    if (fault || (threadIdx.x % 32 + step < 32 && threadIdx.x + step < blockDim.x)) sum += other;
  }
  if (threadIdx.x % 32 == 0) atomicAdd(data, sum);
}

KERNEL(two_arms) {
  u32 other, votes;
  if (threadIdx.x & 1) {
    asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1; // odd" : "=r"(other) : "r"(threadIdx.x));
    asm volatile("vote.sync.ballot.b32 %0, 1, -1; // odd" : "=r"(votes));
  } else if (!fault) {
    asm volatile("shfl.sync.bfly.b32 %0, 100, 1, 31, -1; // even" : "=r"(other));
    asm volatile("vote.sync.ballot.b32 %0, 0, -1; // even" : "=r"(votes));
  } else {
    asm volatile("vote.sync.ballot.b32 %0, 0, -1; // early" : "=r"(votes));
    other = 0;
  }
  data[threadIdx.x] = other;
  data[64 + threadIdx.x] = votes;
}

// Odd warps, or with fault 2 odd lanes, take another instruction to the same barrier.
KERNEL(split_barrier) {
  words()[threadIdx.x] = 1;
  const bool is_odd = threadIdx.x & (fault == 1 ? 32 : 1);
  if (fault == 0 && is_odd) PTX("barrier.sync 0; // odd");
  if (fault == 0 && !is_odd) PTX("barrier.sync 0; // even");
  if (fault != 0 && is_odd) PTX("bar.sync 0; // odd");
  if (fault != 0 && !is_odd) PTX("bar.sync 0; // even");
  data[threadIdx.x] = words()[threadIdx.x ^ 33];
}

KERNEL(pairs_of_warps) {
  words()[threadIdx.x] = 1;
  PTX("bar.sync %0, 64;", "r"(fault ? 1 : 1 + threadIdx.x / 64));
  data[threadIdx.x] = words()[threadIdx.x ^ 32];
}

// The third warp is there so that a count of 96 is possible.
KERNEL(handover) {
  if (threadIdx.x < 32) {
    PTX("bar.arrive 1, %0;", "r"(fault == 1 ? 96 : 64));
  } else if (threadIdx.x < 64 && fault == 2) {
    asm volatile("bar.red.popc.u32 %0, 1, 64, 1;" : "=r"(data[threadIdx.x]));
  } else if (threadIdx.x < 64) {
    asm volatile("bar.sync 1, 64;");
  }
}

// With a count that is one too low, the last arrival falls into the next phase.
KERNEL(counted_arrivals) {
  if (threadIdx.x == 0) init(shared(pool), 32 - fault);
  __syncthreads();
  threadIdx.x < 32 ? arrive(shared(pool)) : wait(shared(pool), 0);
}

__device__ void dawdle() {
  for (u32 turn = 0; turn < 5000; ++turn) PTX("nanosleep.u32 1;");
}

// Thread 0 wants the second phase, and comes late enough to find it.
KERNEL(second_phase) {
  const u32 barrier = shared(pool);
  if (threadIdx.x == 0) init(barrier, 1);
  __syncthreads();
  if (threadIdx.x == 32) {
    arrive(barrier);
    wait(barrier, 0);
  }
  if (!fault) __syncthreads();
  if (threadIdx.x == 32) arrive(barrier);
  if (threadIdx.x != 0) return;
  dawdle();
  wait(barrier, 1);
}

enum { kLateBytes = 1, kLateCopy };

// Thread 32 starts copies, and thread 0 happens to make the only arrival after that.
KERNEL(arrival_elsewhere) {
  const u32 barrier = shared(pool);
  if (threadIdx.x == 0) init(barrier, 1);
  __syncthreads();
  if (threadIdx.x == 32 && fault != kLateCopy) {
    PTX("mbarrier.expect_tx.relaxed.cta.shared.b64 [%0], 16;", "r"(barrier));
    bulk_load(shared(words()), data, 16, barrier);
  }
  if (threadIdx.x == 32 && fault != kLateBytes) {
    PTX("cp.async.ca.shared.global [%0], [%1], 4;", "r"(shared(words() + 4)), "l"(data));
    PTX("cp.async.mbarrier.arrive.shared.b64 [%0];", "r"(barrier));
  }
  if (!fault) __syncthreads();
  if (threadIdx.x == 0) {
    dawdle();
    arrive(barrier);
  }
  wait(barrier, 0);
}

KERNEL(arrivals_after_copies) {
  if (threadIdx.x == 0) init(shared(pool), 32 - fault);
  __syncthreads();
  if (threadIdx.x < 32) PTX("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", "r"(shared(pool)));
  if (threadIdx.x >= 32) wait(shared(pool), 0);
}

// Two blocks of 256 threads to an SM leave each thread 128 registers.
extern "C" __global__ void __launch_bounds__(256, 2) registers(u32* data, int fault) {
  if (threadIdx.x < (fault == 1 ? 32 : 128)) PTX("setmaxnreg.dec.sync.aligned.u32 40;");
  if (threadIdx.x >= 128 && fault == 0) PTX("setmaxnreg.inc.sync.aligned.u32 216;");
  if (threadIdx.x >= 128 && fault == 2) PTX("setmaxnreg.inc.sync.aligned.u32 224;");
  data[threadIdx.x] = 1;
}

enum { kAlone = 1, kFreedApart, kBeforeStart };

CLUSTER_KERNEL(pair_columns) {
  const bool is_first = cluster_rank() == 0;
  if (fault != kBeforeStart) cluster_sync();
  if (fault == kAlone && !is_first) return;
  PTX("tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32 [%0], 32;", "r"(shared(words())));
  __syncwarp();
  const u32 columns = words()[0];
  if (fault == kFreedApart && is_first) cluster_sync();
  PTX("tcgen05.dealloc.cta_group::2.sync.aligned.b32 %0, 32;", "r"(columns));
  if (fault == kFreedApart && !is_first) cluster_sync();
}

// The first block copies into both halves as soon as its own allocation returns.
CLUSTER_KERNEL(pair_copy) {
  const u32 done = shared(pool), address = done + 8;
  for (u32 at = threadIdx.x; at < 1024; at += 32) words()[at] = 1;
  if (threadIdx.x == 0) init(done, 1);
  PTX("fence.proxy.async;");
  cluster_sync();
  if (cluster_rank() == 0) dawdle();
  PTX("tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32 [%0], 32;", "r"(address));
  const u32 columns = reinterpret_cast<u32*>(pool)[2];
  if (cluster_rank() == 0 && elect()) {
    PTX("tcgen05.cp.cta_group::2.128x256b [%0], %1;", "r"(columns),
        "l"(Tile{shared(words()), 128, 16}.descriptor(0) | 1ull << 46));
    PTX("tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 "
        "[%0], %1;",
        "r"(done), "h"(u16(3)));
  }
  wait(done, 0);
  PTX("tcgen05.dealloc.cta_group::2.sync.aligned.b32 %0, 32;", "r"(columns));
}
