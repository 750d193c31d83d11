// Kernels that pass data between threads. Each is right when `fault` is 0.

KERNEL(shuffled_sum) {
  u32 sum = words()[threadIdx.x] = threadIdx.x;
  for (u32 step = 16; step != 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  if (fault == 1) sum += __ballot_sync(~0u, sum);
  if (fault == 2) __syncwarp(threadIdx.x & 16 ? 0xFFFF0000 : 0xFFFF);
  if (fault == 0) __syncwarp();
  data[threadIdx.x] = sum + words()[threadIdx.x ^ 31];
}

// Lane 1 meets lane 0 and then lane 2, which has long been waiting with a mask that names it.
KERNEL(relay) {
  if (threadIdx.x == 2) PTX("bar.warp.sync 6; // last");
  if (threadIdx.x == 0) words()[0] = 9;
  if (threadIdx.x < 2) PTX("bar.warp.sync 3; // first");
  if (threadIdx.x == 1) PTX("bar.warp.sync 6; // second");
  if (threadIdx.x == 2) data[0] = words()[0];
}

KERNEL(copy_for_neighbour) {
  PTX("cp.async.ca.shared.global [%0], [%1], 4;", "r"(shared(words() + threadIdx.x)),
      "l"(data + threadIdx.x));
  if (fault == 2) __syncwarp();
  PTX("cp.async.wait_all;");
  if (fault == 0) __syncwarp();
  data[64 + threadIdx.x] = words()[threadIdx.x ^ 1];
}

KERNEL(volatile_tree) {
  volatile u32* sums = words();
  sums[threadIdx.x] = threadIdx.x;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  for (u32 step = 32; step != 0; step /= 2) {
    const u32 sum = sums[threadIdx.x] + sums[threadIdx.x + step];
    if (!fault) __syncwarp();
    sums[threadIdx.x] = sum;
    if (!fault) __syncwarp();
  }
  if (threadIdx.x == 0) data[0] = sums[0];
}

// The other side is the other warp of a block, or with fault 2 the next block.
KERNEL(volatile_exchange) {
  volatile u32* own = data + blockIdx.x * 64;
  own[threadIdx.x] = 1;
  if (fault != 1) __syncthreads();
  data[128 + blockIdx.x * 64 + threadIdx.x] =
      fault == 2 ? (own + (blockIdx.x == 0 ? 64 : -64))[threadIdx.x] : own[threadIdx.x ^ 32];
}

__device__ u32 acquire(const u32* flag) {
  u32 value;
  asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(flag) : "memory");
  return value;
}

// Blocks 0 and 1 each fill a word, set a flag and add to a count. Block 2 reads the second word.
enum { kOtherFlag = 1, kLowCount, kOneLook };

KERNEL(two_producers) {
  if (threadIdx.x != 0) return;
  u32 *const flags = data + 8, *const count = data + 16;
  if (blockIdx.x < 2) {
    data[blockIdx.x] = 5;
    PTX("st.release.gpu.u32 [%0], 1;", "l"(flags + blockIdx.x));
    PTX("red.release.gpu.add.u32 [%0], 1;", "l"(count));
    return;
  }
  if (fault == kOneLook) data[3] = acquire(flags + 1);
  while (fault == kOtherFlag && acquire(flags) == 0) {
  }
  while ((fault == 0 || fault == kLowCount) && acquire(count) < (fault ? 1 : 2)) {
  }
  data[2] = data[1];
}

enum { kBlockFence = 1, kInitFence, kSharedFence, kBlockRelease, kBlockAcquire, kEarlyFence };

KERNEL(publish) {
  if (threadIdx.x != 0) return;
  u32* const flag = data + 8;
  if (blockIdx.x == 0) {
    if (fault == kEarlyFence) __threadfence();
    data[0] = 7;
    if (fault == 0 || fault == kBlockAcquire) PTX("fence.acq_rel.gpu;");
    if (fault == kBlockFence) __threadfence_block();
    if (fault == kInitFence) PTX("fence.mbarrier_init.release.cluster;");
    if (fault == kSharedFence) PTX("fence.release.sync_restrict::shared::cta.cluster;");
    if (fault == kBlockRelease) PTX("st.release.cta.u32 [%0], 1;", "l"(flag));
    if (fault != kBlockRelease) PTX("st.relaxed.gpu.u32 [%0], 1;", "l"(flag));
    return;
  }
  while (*static_cast<volatile u32*>(flag) == 0) {
  }
  fault == kBlockAcquire ? __threadfence_block() : __threadfence();
  data[1] = data[0];
}

// The block that counts last adds up what all have written.
KERNEL(last_block) {
  data[64 + blockIdx.x * 64 + threadIdx.x] = blockIdx.x + 1;
  if (fault != 1) __threadfence();
  if (fault != 2) __syncthreads();
  if (threadIdx.x == 0) words()[0] = atomicAdd(data + 255, 1) == gridDim.x - 1;
  __syncthreads();
  if (words()[0] == 0) return;
  if (fault != 3) __threadfence();
  u32 sum = 0;
  for (u32 block = 0; block < gridDim.x; ++block) sum += data[64 + block * 64 + threadIdx.x];
  data[threadIdx.x] = sum;
}

KERNEL(total) {
  if (fault == 1 && blockIdx.x == 0 && threadIdx.x == 0) data[0] = 0;
  __syncthreads();
  fault == 2 ? atomicAdd_block(data, 1) : atomicAdd(data, 1);
}

// Tiles of 16 words, which overlap by one if there is a fault. Each notes the block that took it.
KERNEL(work_queue) {
  while (true) {
    __syncthreads();
    if (threadIdx.x == 0) words()[0] = atomicAdd(data, 1);
    __syncthreads();
    const u32 tile = words()[0];
    if (tile >= 8) return;
    if (threadIdx.x < 16 + fault) data[16 + tile * 16 + threadIdx.x] = blockIdx.x;
  }
}

// Every warp, or with fault 2 every block, stores the same word.
KERNEL(same_value) {
  if (threadIdx.x < (fault == 1 ? 64 : 32) && (fault == 2 || blockIdx.x == 0)) data[0] = 3;
  if (fault == 3 && blockIdx.x == 0) data[1] = threadIdx.x / 16;
}

enum { kThenAtomic = 1, kThenOneLane, kThenAllLanes };

// A whole warp clears a word with one instruction.
KERNEL(joint_store) {
  const u32 at = shared(words());
  PTX("st.shared.u32 [%0], 0;", "r"(at));
  if (fault == 0) __syncwarp();
  if (fault <= kThenAtomic) PTX("red.shared.add.u32 [%0], 1;", "r"(at));
  if (fault == kThenOneLane && threadIdx.x == 7) PTX("st.shared.u32 [%0], 1;", "r"(at));
  if (fault == kThenAllLanes) PTX("st.shared.u32 [%0], 2;", "r"(at));
}

// The value read ends a loop, but the loop is a search and no poll.
KERNEL(volatile_search) {
  volatile u32* sorted = data;
  if (threadIdx.x < 32) sorted[threadIdx.x] = threadIdx.x;
  if (!fault) __syncthreads();
  if (threadIdx.x != 32) return;
  u32 low = 0;
  for (u32 high = 32; low < high;) {
    const u32 middle = (low + high) / 2;
    sorted[middle] < 9 ? low = middle + 1 : high = middle;
  }
  data[32] = low;
}

// Neighbouring lanes fill 16 bytes together, and one of them is then read by another thread.
KERNEL(side_by_side) {
  data[blockIdx.x * 32 + threadIdx.x] = 1;
  if (fault != 1) __syncwarp();
  if (threadIdx.x == 0) data[64 + blockIdx.x] = data[(fault == 2 ? 0 : blockIdx.x * 32) + 6];
}

KERNEL(read_only) {
  const u32 before = fault ? __ldg(data + threadIdx.x) : data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x ^ 32] = before + 1;
  __syncthreads();
  u32 after = data[threadIdx.x];
  if (fault == 2)
    asm volatile("ld.global.nc.u32 %0, [%1];" : "=r"(after) : "l"(data + threadIdx.x) : "memory");
  data[64 + threadIdx.x] = after;
}

// The last thread to arrive at an mbarrier of another block has written there.
CLUSTER_KERNEL(remote_signal) {
  const u32 barrier = shared(pool);
  if (threadIdx.x == 0) init(barrier, 64);
  cluster_sync();
  static_cast<u32*>(__cluster_map_shared_rank(words(), cluster_rank() ^ 1))[threadIdx.x] = 4;
  arrive_in(barrier, cluster_rank() ^ 1);
  fault ? wait(barrier, 0) : wait_in_cluster(barrier, 0);
  data[blockIdx.x * 64 + threadIdx.x] = words()[threadIdx.x];
}

__device__ void store_if(bool chosen, u32* to, u32 value) {
  PTX("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.u32 [%1], %2; }", "r"(u32{chosen}),
      "l"(to), "r"(value));
}

__device__ u32 load(const u32* from) {
  u32 value;
  asm volatile("ld.global.u32 %0, [%1];" : "=r"(value) : "l"(from) : "memory");
  return value;
}

// Every thread loads a word and thread 0 replaces it, as in Triton's update of a scalar. The faults
// let another thread act on what it loaded.
KERNEL(update_by_one) {
  const u32 first = load(data);
  const u32 second = load(data);
  store_if(fault == 1 && threadIdx.x == 5, data + 1, first);
  store_if(threadIdx.x == 0, data, second + 3);
  store_if(fault == 2 && threadIdx.x == 40, data + 1, second * 2);
  const u32 third = load(data);
  store_if(threadIdx.x == (fault == 3 ? 1 : 0), data + 2, third);
  if (fault == 4) store_if(load(data) == 77, data + 3, 1);
}

// Each four threads load the same four words and sum them, and the first four store. With the
// fault, those take in what the next four loaded.
KERNEL(sum_in_place) {
  u32 sum = load(data + threadIdx.x % 4) + 1;
  for (u32 step = fault ? 4 : 2; step != 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  store_if(threadIdx.x < 4, data + threadIdx.x, sum);
}

// Each thread adds 2. Fault 1 guesses with an ordinary load, fault 2 also uses another such load,
// and with fault 3 an ordinary store meets the guess.
KERNEL(swap_loop) {
  u32 guess = fault != 0 ? load(data) : 0;
  if (fault == 2) data[1 + blockIdx.x * 64 + threadIdx.x] = data[0];
  if (fault == 3 && blockIdx.x + threadIdx.x == 0) data[0] = 0;
  for (u32 seen; (seen = atomicCAS(data, guess, guess + 2)) != guess;) guess = seen;
  if (blockIdx.x == 0) data[192 + threadIdx.x] = guess;
}

// Fault 1 never tries again, and fault 2 keeps what it first loaded.
KERNEL(stale_swap) {
  if (fault == 1) {
    const u32 old = load(data);
    atomicCAS(data, old, old + 1);
  } else if (fault == 2) {
    const u32 first = load(data);
    for (u32 guess = first, seen; (seen = atomicCAS(data, guess, guess + 1)) != guess;)
      guess = seen;
    data[1 + threadIdx.x] = first;
  }
}

// The second warp writes and then leaves, with fault 1 before the barrier. With fault 2 the barrier
// is for the first warp alone, and does not wait for that.
KERNEL(leave_early) {
  if (threadIdx.x >= 32) data[threadIdx.x] = 7;
  if (threadIdx.x >= 32 && fault != 0) return;
  if (fault == 2) {
    PTX("bar.sync 1, 32;");
  } else {
    __syncthreads();
  }
  if (threadIdx.x < 32) data[threadIdx.x] = data[threadIdx.x + 32];
}
