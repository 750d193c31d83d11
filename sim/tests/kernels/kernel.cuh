#pragma once

// The shape of a test kernel. The harness includes ptx.cuh and then this.

#define KERNEL(name) extern "C" __global__ void name(u32* data, int fault)
#define CLUSTER_KERNEL(name) \
  extern "C" __global__ void __cluster_dims__(2, 1, 1) name(u32* data, int fault)

/// Shared memory beyond the first 1,024 bytes, which are left for mbarriers.
__device__ u32* words() { return reinterpret_cast<u32*>(pool + 1024); }
