# `./x reference` generates this file from the rows of the operators and the built-ins.
# fmt: off
# ruff: noqa
# mypy: ignore-errors
"""The names of a kernel script, as in `from flatir.script import T, Tx`."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar, overload

from . import _values as v

_F = TypeVar("_F")

class _T_TileLayout:
    def __call__(self, layout: v.Layout) -> v.Layout:
        """A layout, from `S[extents:strides]` and perhaps replicas and an offset."""
    def from_iters(self, shard: Any, replica: Any = None, offset: Any = None) -> v.Layout:
        """A layout from lists of `T.Iter`."""

class _T_cuda_iket:
    def mark(self, *more: Any) -> None:
        """A mark for NVIDIA's profiler. flatir keeps it, and compiles it to nothing. Only in a
        kernel."""
    def range_end(self, *more: Any) -> None:
        """A mark for NVIDIA's profiler. flatir keeps it, and compiles it to nothing. Only in a
        kernel."""
    def range_pop(self, *more: Any) -> None:
        """A mark for NVIDIA's profiler. flatir keeps it, and compiles it to nothing. Only in a
        kernel."""
    def range_push(self, *more: Any) -> None:
        """A mark for NVIDIA's profiler. flatir keeps it, and compiles it to nothing. Only in a
        kernel."""
    def range_start(self, *more: Any) -> v.Value:
        """A mark for NVIDIA's profiler. flatir keeps it, and compiles it to nothing. Gives uint32.
        Only in a kernel."""
    def sentinel_token(self, *more: Any) -> v.Value:
        """A mark for NVIDIA's profiler. flatir keeps it, and compiles it to nothing. Gives uint32.
        Only in a kernel."""

class _T_cuda_tcgen05:
    def encode_instr_descriptor(self, desc: Any, d_dtype: Any, a_dtype: Any, b_dtype: Any, M: Any, N: Any, K: Any, trans_a: Any, trans_b: Any, n_cta_groups: Any = 1, neg_a: Any = False, neg_b: Any = False, sat_d: Any = False, is_sparse: Any = False) -> Any:
        """Writes the instruction descriptor of a tcgen05 product."""
    def encode_instr_descriptor_block_scaled(self, desc: Any, d_dtype: Any, a_dtype: Any, b_dtype: Any, sfa_dtype: Any, sfb_dtype: Any, sfa_tmem_addr: Any, sfb_tmem_addr: Any, M: Any, N: Any, K: Any, trans_a: Any, trans_b: Any, n_cta_groups: Any = 1, neg_a: Any = False, neg_b: Any = False, is_sparse: Any = False) -> Any:
        """Writes the instruction descriptor of a tcgen05 product with scales."""
    def encode_matrix_descriptor(self, desc: Any, addr: Any, ldo: Any, sdo: Any, swizzle: Any) -> Any:
        """Writes tcgen05's descriptor of a matrix in shared memory. `swizzle` counts none, 32, 64
        and 128 bytes, and then 128 bytes in pieces of 32."""

class _T_cuda_wgmma:
    def encode_matrix_descriptor(self, desc: Any, addr: Any, ldo: Any, sdo: Any, swizzle: Any) -> Any:
        """Writes wgmma's descriptor of a matrix in shared memory. `swizzle` counts none, 32, 64 and
        128 bytes."""
    def noop_barrier(self, reg: Any) -> Any:
        """Keeps the CUDA compiler from moving uses of a register across this point."""

class _T_cuda:
    def KernelAttributes(self, min_blocks_per_sm: Any = None, max_registers_per_thread: Any = None) -> v.Options:
        """Bounds on a kernel's registers, for `T.device_entry`."""
    def LaunchConfig(self, grid: Any = None, block: Any = None, cluster: Any = None, dynamic_smem_bytes: Any = None, programmatic_stream_serialization: Any = None) -> v.Options:
        """How `T.device_entry` launches its kernel. What is left out follows from the thread
        hierarchy."""
    def __activemask(self) -> v.Value:
        """A bit for each lane that is running together with this one. Gives uint32. Only in a
        kernel."""
    def __shfl_down_sync(self, mask: v.Integer, value: v.Number, lane: v.Integer, width: v.Integer = 32) -> v.Value:
        """CUDA's `__shfl_down_sync`: the `value` of another lane of the mask. Only in a kernel."""
    def __shfl_sync(self, mask: v.Integer, value: v.Number, lane: v.Integer, width: v.Integer = 32) -> v.Value:
        """CUDA's `__shfl_sync`: the `value` of another lane of the mask. Only in a kernel."""
    def __shfl_up_sync(self, mask: v.Integer, value: v.Number, lane: v.Integer, width: v.Integer = 32) -> v.Value:
        """CUDA's `__shfl_up_sync`: the `value` of another lane of the mask. Only in a kernel."""
    def __shfl_xor_sync(self, mask: v.Integer, value: v.Number, lane: v.Integer, width: v.Integer = 32) -> v.Value:
        """CUDA's `__shfl_xor_sync`: the `value` of another lane of the mask. Only in a kernel."""
    def all_sync(self, mask: v.Integer, condition: v.Number) -> v.Value:
        """Whether the condition holds in every lane of the mask. Gives int32. Only in a kernel."""
    def any_sync(self, mask: v.Integer, condition: v.Number) -> v.Value:
        """Whether the condition holds in any lane of the mask. Gives int32. Only in a kernel."""
    def assume(self, condition: v.Condition) -> None:
        """Lets the CUDA compiler assume the condition. Nothing checks it. Only in a kernel."""
    def atomic_add(self, pointer: v.Pointer, value: v.Number) -> v.Value:
        """CUDA's `atomicAdd`: a relaxed atomic addition, which gives the old value. Only in a
        kernel."""
    def atomic_cas(self, pointer: v.Pointer, expected: v.Number, value: v.Number) -> v.Value:
        """CUDA's `atomicCAS`: stores `value` if the word is `expected`, and gives the old value.
        Only in a kernel."""
    def ballot_sync(self, mask: v.Integer, condition: v.Number) -> v.Value:
        """A bit for each lane of the mask in which the condition holds. Gives uint32. Only in a
        kernel."""
    def bfloat1622float2(self, bits: v.Integer) -> v.Value:
        """Widens a pair of bfloat16 to a pair of float32. Gives uint64. Only in a kernel."""
    def bfloat162float(self, src: Any) -> Any:
        """Widens a bfloat16 to float32."""
    def block_dim(self, axis: Literal['x', 'y', 'z'] = 'x') -> v.Value:
        """CUDA's `blockDim`: the block's extent in threads. Gives int32. Only in a kernel."""
    def block_idx(self, axis: Literal['x', 'y', 'z'] = 'x') -> v.Value:
        """CUDA's `blockIdx`: the block's index in the grid. Gives int32. Only in a kernel."""
    def clock64(self) -> v.Value:
        """The multiprocessor's count of cycles. Gives uint64. Only in a kernel."""
    def cluster_block_idx(self, axis: Literal['x', 'y', 'z'] = 'x') -> v.Value:
        """The block's index in its cluster, along one axis. Gives int32. Needs sm_90a or newer."""
    def cluster_sync(self) -> None:
        """A barrier for all the blocks of the cluster. Needs sm_90a or newer."""
    def compare_exchange(self, pointer: v.Pointer, expected: v.Number, value: v.Number, order: Literal['relaxed', 'acquire', 'release', 'acq_rel'] = 'relaxed', scope: Literal['cta', 'cluster', 'gpu', 'sys'] = 'gpu') -> v.Value:
        """Atomically stores `value` if the word is `expected`, and gives the old value. Only in a
        kernel."""
    def cta_max(self, value: Any, num_warps: Any, scratch: Any) -> Any:
        """Gives every thread the maximum over the block, as `cta_reduce` does."""
    def cta_min(self, value: Any, num_warps: Any, scratch: Any) -> Any:
        """Gives every thread the minimum over the block, as `cta_reduce` does."""
    def cta_reduce(self, value: Any, op: Any, num_warps: Any, scratch: Any) -> Any:
        """Gives every thread the "sum", "max" or "min" over the block. `scratch` points to shared
        memory, with an element for each warp."""
    def cta_sum(self, value: Any, num_warps: Any, scratch: Any) -> Any:
        """Gives every thread the sum over the block, as `cta_reduce` does."""
    def cta_sync(self) -> None:
        """A barrier for the block: `__syncthreads()`. Only in a kernel."""
    def cvta_generic_to_shared(self, pointer: v.Pointer) -> v.Value:
        """The 32-bit address of a pointer within shared memory. Gives uint32. Only in a kernel."""
    def elect_sync(self) -> v.Value:
        """1 in exactly one thread of the warp, and 0 in the others. Gives uint32. Needs sm_90a or
        newer."""
    def exchange(self, pointer: v.Pointer, value: v.Number, order: Literal['relaxed', 'acquire', 'release', 'acq_rel'] = 'relaxed', scope: Literal['cta', 'cluster', 'gpu', 'sys'] = 'gpu') -> v.Value:
        """Atomically stores `value`, and gives the old value. Only in a kernel."""
    def exp2_approx(self, x: v.Float) -> v.Value:
        """A fast, approximate 2 to the power of `x`, which flushes subnormals. Gives float32. Only
        in a kernel."""
    def fadd2_rn(self, a: v.Integer, b: v.Integer) -> v.Value:
        """PTX's `add.rn.f32x2`, on two pairs of float32. Gives uint64. Needs sm_100a or sm_100f."""
    def fdividef(self, x: v.Float, y: v.Float) -> v.Value:
        """A fast, approximate `x / y`. Gives float32. Only in a kernel."""
    def fence(self, order: Literal['acq_rel', 'sc'] = 'acq_rel', scope: Literal['cta', 'cluster', 'gpu', 'sys'] = 'gpu') -> None:
        """Orders this thread's memory accesses for the threads of `scope`. Only in a kernel."""
    def fetch_add(self, pointer: v.Pointer, value: v.Number, order: Literal['relaxed', 'acquire', 'release', 'acq_rel'] = 'relaxed', scope: Literal['cta', 'cluster', 'gpu', 'sys'] = 'gpu') -> v.Value:
        """Atomically adds `value`, and gives the old value. Only in a kernel."""
    def fetch_and(self, pointer: v.Pointer, value: v.Number, order: Literal['relaxed', 'acquire', 'release', 'acq_rel'] = 'relaxed', scope: Literal['cta', 'cluster', 'gpu', 'sys'] = 'gpu') -> v.Value:
        """Atomically applies a bitwise and, and gives the old value. Only in a kernel."""
    def fetch_max(self, pointer: v.Pointer, value: v.Number, order: Literal['relaxed', 'acquire', 'release', 'acq_rel'] = 'relaxed', scope: Literal['cta', 'cluster', 'gpu', 'sys'] = 'gpu') -> v.Value:
        """Atomically keeps the larger integer, and gives the old value. Only in a kernel."""
    def fetch_min(self, pointer: v.Pointer, value: v.Number, order: Literal['relaxed', 'acquire', 'release', 'acq_rel'] = 'relaxed', scope: Literal['cta', 'cluster', 'gpu', 'sys'] = 'gpu') -> v.Value:
        """Atomically keeps the smaller integer, and gives the old value. Only in a kernel."""
    def fetch_or(self, pointer: v.Pointer, value: v.Number, order: Literal['relaxed', 'acquire', 'release', 'acq_rel'] = 'relaxed', scope: Literal['cta', 'cluster', 'gpu', 'sys'] = 'gpu') -> v.Value:
        """Atomically applies a bitwise or, and gives the old value. Only in a kernel."""
    def fetch_xor(self, pointer: v.Pointer, value: v.Number, order: Literal['relaxed', 'acquire', 'release', 'acq_rel'] = 'relaxed', scope: Literal['cta', 'cluster', 'gpu', 'sys'] = 'gpu') -> v.Value:
        """Atomically applies a bitwise xor, and gives the old value. Only in a kernel."""
    def ffs_u32(self, bits: v.Integer) -> v.Value:
        """The position of the lowest bit that is 1, counting from 1, or 0 if there is none. Gives
        int32. Only in a kernel."""
    def float22bfloat162_rn(self, x: v.Float, y: v.Float) -> v.Value:
        """Rounds two float32 to a pair of bfloat16, with `x` in the lower half. Gives uint32. Only
        in a kernel."""
    def float22bfloat162_rn_from_float2(self, packed: v.Integer) -> v.Value:
        """Rounds a pair of float32 to a pair of bfloat16. Gives uint32. Only in a kernel."""
    def float22half2(self, dst: Any, src: Any) -> Any:
        """Rounds the two float32 at `src` to two float16 at `dst`."""
    def float2_x(self, packed: v.Integer) -> v.Value:
        """The float32 in the lower half of a uint64. Gives float32. Only in a kernel."""
    def float2_y(self, packed: v.Integer) -> v.Value:
        """The float32 in the upper half of a uint64. Gives float32. Only in a kernel."""
    def float8tohalf8(self, src_addr: Any, dst_addr: Any) -> Any:
        """Rounds eight float32 in memory to float16."""
    def float_as_uint(self, x: v.Float) -> v.Value:
        """The bits of a float32. Gives uint32. Only in a kernel."""
    def fmul2_rn(self, a: v.Integer, b: v.Integer) -> v.Value:
        """PTX's `mul.rn.f32x2`, on two pairs of float32. Gives uint64. Needs sm_100a or sm_100f."""
    def fp8x4_e4m3_from_float4(self, x: v.Float, y: v.Float, z: v.Float, w: v.Float) -> v.Value:
        """Rounds four float32 to float8_e4m3fn, with `x` in the lowest byte. Gives uint32. Only in
        a kernel."""
    def func_call(self, name: str, *more: Any, source_code: str, return_type: Any = None) -> v.Value:
        """Calls a function that a snippet of CUDA defines. Only in a kernel."""
    def get_tmem_addr(self, address: v.Integer, rows: v.Integer, columns: v.Integer) -> v.Value:
        """An address in tensor memory, moved by so many lanes and columns. Gives uint32. Only in a
        kernel."""
    def grid_dim(self, axis: Literal['x', 'y', 'z'] = 'x') -> v.Value:
        """CUDA's `gridDim`: the grid's extent in blocks. Gives int32. Only in a kernel."""
    def half2float(self, src: Any) -> Any:
        """Widens a float16 to float32."""
    def half8tofloat8(self, src_addr: Any, dst_addr: Any) -> Any:
        """Widens eight float16 in memory to float32."""
    def hmax2(self, a: v.Integer, b: v.Integer) -> v.Value:
        """The larger of each half, for two pairs of bfloat16. Gives uint32. Only in a kernel."""
    def hmin2(self, a: v.Integer, b: v.Integer) -> v.Value:
        """The smaller of each half, for two pairs of bfloat16. Gives uint32. Only in a kernel."""
    iket: _T_cuda_iket
    def is_written(self, flags: v.Pointer, first: v.Integer, count: v.Constant) -> v.Value:
        """Whether these bytes of a local tensor are written. `--check` adds it. Gives bool. Only in
        a kernel."""
    def ldg(self, addr: Any, dtype: v.DTypeLike) -> v.Value:
        """Loads a number through the read-only cache. The kernel must not write it."""
    def load_acquire(self, pointer: v.Pointer, scope: Literal['cta', 'cluster', 'gpu', 'sys'] = 'gpu', ty_args: Any = None) -> v.Value:
        """Loads a word, and makes visible what its writer released. Only in a kernel."""
    def load_read_only(self, pointer: v.Pointer, bytes: v.Constant) -> v.Value:
        """Loads so many bytes through the read-only cache. The kernel must not write them. Gives
        uint64. Only in a kernel."""
    def make_float2(self, x: v.Float, y: v.Float) -> v.Value:
        """Two float32 in a uint64, with `x` in the lower half. Gives uint64. Only in a kernel."""
    def mark_written(self, flags: v.Pointer, first: v.Integer, count: v.Constant) -> None:
        """Notes that these bytes of a local tensor are written. `--check` adds it. Only in a
        kernel."""
    def match_any_sync(self, mask: v.Integer, value: v.Number) -> v.Value:
        """A bit for each lane of the mask that has the same value as this one. Gives uint32. Only
        in a kernel."""
    def mbarrier_wait(self, bar: Any, parity: v.Integer) -> None:
        """Waits until the mbarrier's phase of this parity has ended, and acquires at `cta` scope.
        `bar` is a pointer, or an address in shared memory. Needs sm_90a or newer."""
    def mbarrier_wait_acquire_cluster(self, bar: Any, parity: v.Integer) -> None:
        """Waits until the mbarrier's phase of this parity has ended, and acquires at `cluster`
        scope. `bar` is a pointer, or an address in shared memory. Needs sm_90a or newer."""
    def mov_sreg(self, bits: v.Constant, name: str, ty_args: Any = None) -> v.Value:
        """Reads a special register of PTX, such as "laneid". Only in a kernel."""
    def nano_sleep(self, nanoseconds: v.Integer) -> None:
        """Suspends the thread for about that long. Only in a kernel."""
    def pin_registers(self, registers: v.Registers, count: v.Constant) -> None:
        """Emits nothing, but the CUDA compiler moves no use of these registers across it. It is for
        those that an instruction writes. Only in a kernel."""
    def pin_words(self, registers: v.Registers, count: v.Constant) -> None:
        """Emits nothing, but the CUDA compiler moves no use of these registers across it. It is for
        those that an instruction only reads. Only in a kernel."""
    def reduce_add_sync_u32(self, mask: v.Integer, value: v.Integer) -> v.Value:
        """The sum of a uint32 over the lanes of the mask. Gives uint32. Only in a kernel."""
    def reduce_max_sync_u32(self, mask: v.Integer, value: v.Integer) -> v.Value:
        """The greatest uint32 among the lanes of the mask. Gives uint32. Only in a kernel."""
    def reduce_min_sync_u32(self, mask: v.Integer, value: v.Integer) -> v.Value:
        """The least uint32 among the lanes of the mask. Gives uint32. Only in a kernel."""
    def runtime_instr_desc(self, desc: Any, sf_id: Any) -> Any:
        """Picks the scale factors of both A and B, in an instruction descriptor."""
    def shared_address(self, pointer: v.SharedPointer) -> v.Value:
        """The address of a pointer within shared memory, as descriptors hold it. Gives uint32. Only
        in a kernel."""
    def shfl(self, value: v.Number, lane: v.Integer) -> v.Value:
        """The `value` of that lane. The whole warp takes part. Only in a kernel."""
    def shfl_down(self, value: v.Number, delta: v.Integer) -> v.Value:
        """The `value` of the lane `delta` above this one. The whole warp takes part. Only in a
        kernel."""
    def shfl_up(self, value: v.Number, delta: v.Integer) -> v.Value:
        """The `value` of the lane `delta` below this one. The whole warp takes part. Only in a
        kernel."""
    def shfl_xor(self, value: v.Number, mask: v.Integer) -> v.Value:
        """The `value` of the lane whose index is this one's xor `mask`. The whole warp takes part.
        Only in a kernel."""
    def sm100_2sm_leader_smem_addr(self, ptr: Any) -> Any:
        """The same address in the first block of a pair. Bit 24 picks the block."""
    def sm_count(self) -> v.Value:
        """How many multiprocessors the device has, for the grid of a persistent kernel. Gives
        int32. Only on the host."""
    def smem_addr_from_uint64(self, address: v.Integer) -> v.Value:
        """The lower 32 bits of an address. Gives uint32. Only in a kernel."""
    def store_release(self, pointer: v.Pointer, value: v.Number, scope: Literal['cta', 'cluster', 'gpu', 'sys'] = 'gpu') -> None:
        """Stores a word, and releases this thread's earlier accesses to whoever acquires it. Only
        in a kernel."""
    def syncthreads_and(self, condition: v.Number) -> v.Value:
        """A barrier for the block, and whether the condition holds in all its threads. Gives int64.
        Only in a kernel."""
    def syncthreads_or(self, condition: v.Number) -> v.Value:
        """A barrier for the block, and whether the condition holds in any of its threads. Gives
        int64. Only in a kernel."""
    tcgen05: _T_cuda_tcgen05
    def tensor_map(self, tensor: v.Tensor, swizzle_bytes: v.Constant, *more: v.Constant) -> v.Value:
        """Describes a tensor to TMA. The extents of the box that one copy moves follow, outermost
        first. Only on the host."""
    def tensor_map_address(self, map: v.Value) -> v.Value:
        """The address of a tensor map, for an instruction that takes one. Gives uint64. Only in a
        kernel."""
    def tensor_map_with_options(self, tensor: v.Tensor, swizzle_bytes: v.Constant, l2_promotion: v.Constant, fills_nan: v.Constant, rounds_to_tf32: v.Constant, *more: v.Constant) -> v.Value:
        """Like `tensor_map`, with the options that few copies ask for. Only on the host."""
    def thread_fence(self) -> None:
        """A fence for the whole device: `__threadfence()`. Only in a kernel."""
    def thread_idx(self, axis: Literal['x', 'y', 'z'] = 'x') -> v.Value:
        """CUDA's `threadIdx`: the thread's index in its block. Gives int32. Only in a kernel."""
    def thread_rank(self) -> v.Value:
        """The thread's position in its block, with x fastest. Gives int32. Only in a kernel."""
    def trap_when_assert_failed(self, condition: v.Number) -> None:
        """Stops the kernel unless the condition holds. Only in a kernel."""
    def uint_as_float(self, bits: v.Integer) -> v.Value:
        """The float32 with these bits. Gives float32. Only in a kernel."""
    def wait_until(self, dst: Any, ptr: Any, predicate: Any, scope: Any = 'gpu', space: Any = 'global', ptx_type: Any = None, backoff_ns: Any = 0) -> Any:
        """Polls a word until the predicate holds, and then acquires what its writer released."""
    def warp_max(self, value: Any, width: Any = 32) -> Any:
        """Gives every lane the maximum over its group of `width` lanes."""
    def warp_min(self, value: Any, width: Any = 32) -> Any:
        """Gives every lane the minimum over its group of `width` lanes."""
    def warp_reduce(self, value: Any, op: Any, width: Any = 32) -> Any:
        """Gives every lane the "sum", "max" or "min" over its group of `width` lanes."""
    def warp_sum(self, value: Any, width: Any = 32) -> Any:
        """Gives every lane the sum over its group of `width` lanes."""
    def warp_sync(self) -> None:
        """A barrier for the warp: `__syncwarp()`. Only in a kernel."""
    def warpgroup_any(self, condition: v.Condition, barrier: v.Integer) -> v.Value:
        """The barrier of `warpgroup_sync`, and a vote: whether the condition holds in any of the
        threads. Gives bool. Only in a kernel."""
    def warpgroup_sync(self, barrier: v.Integer) -> None:
        """A barrier for the 128 threads of a warpgroup. `barrier` is a number from 1 to 15 that no
        other threads are using. Only in a kernel."""
    wgmma: _T_cuda_wgmma

class _T_ptx_annotate:
    def destination(self, address: v.Integer, bytes: v.Integer) -> None:
        """Tells the checker of bytes that this thread writes, which no source may overlap until
        `done`. Only in a kernel."""
    def done(self) -> None:
        """Makes the checker forget this thread's destinations. Only in a kernel."""
    def source(self, address: v.Integer, bytes: v.Integer) -> None:
        """Promises the checker that these bytes overlap no destination that this thread has named.
        Only in a kernel."""
    def uniform(self, threads: v.Integer, mark: v.Integer, value: v.Integer) -> None:
        """Promises the checker that each group of so many threads passes this mark equally often,
        and with the same values. Only in a kernel."""

class _T_ptx_cp_async_bulk:
    def commit_group(self) -> None:
        """Makes a group of this thread's TMA stores since the last one. Needs sm_90a or newer."""
    def wait_group(self, n: v.Constant = 0, read: v.Constant = True) -> None:
        """Waits until at most `n` of this thread's groups of TMA stores are pending. With `read`,
        it waits only until their sources are read. Needs sm_90a or newer."""

class _T_ptx_cp_async:
    def __call__(self, dst: v.SharedPointer, src: v.Pointer, bytes: v.Constant = 16, level: Literal['ca', 'cg'] = 'ca', zeros: v.Condition = False) -> None:
        """Starts a copy from global to shared memory. With `zeros` it writes those, and leaves
        `src` unread. Only in a kernel."""
    bulk: _T_ptx_cp_async_bulk
    def commit_group(self) -> None:
        """Makes a group of this thread's `cp_async` copies since the last one. Only in a kernel."""
    def wait_group(self, n: v.Constant = 0) -> None:
        """Waits until at most `n` of this thread's groups of `cp_async` copies are pending. Only in
        a kernel."""

class _T_ptx_elect_sync(v.Modifiers):
    def __call__(self) -> v.Value:
        """True in exactly one thread of the warp, all of which must call it. Gives bool. Needs
        sm_90a or newer."""

class _T_ptx_fence_mbarrier_init(v.Modifiers):
    def __call__(self) -> None:
        """Releases earlier `mbarrier.init`s to the cluster. A cluster barrier must follow. Needs
        sm_90a or newer."""

class _T_ptx_fence_proxy_async(v.Modifiers):
    def __call__(self, space: Literal['', 'global', 'shared::cta', 'shared::cluster'] = '') -> None:
        """Orders this thread's ordinary accesses with those of TMA and the tensor cores. Needs
        sm_90a or newer."""

class _T_ptx_fence(v.Family):
    mbarrier_init: _T_ptx_fence_mbarrier_init
    """`mbarrier_init()`: Releases earlier `mbarrier.init`s to the cluster. A cluster barrier
    must follow. Needs sm_90a or newer."""
    proxy_async: _T_ptx_fence_proxy_async
    """`proxy_async(space)`: Orders this thread's ordinary accesses with those of TMA and the
    tensor cores. Needs sm_90a or newer."""

class _T_ptx_griddepcontrol_launch_dependents(v.Modifiers):
    def __call__(self) -> None:
        """Lets the next kernel start, if it was launched to start early. Needs sm_90a or newer."""

class _T_ptx_griddepcontrol_wait(v.Modifiers):
    def __call__(self) -> None:
        """In a kernel that may start early, waits for the kernel before it to end. Needs sm_90a or
        newer."""

class _T_ptx_griddepcontrol(v.Family):
    launch_dependents: _T_ptx_griddepcontrol_launch_dependents
    """`launch_dependents()`: Lets the next kernel start, if it was launched to start early.
    Needs sm_90a or newer."""
    wait: _T_ptx_griddepcontrol_wait
    """`wait()`: In a kernel that may start early, waits for the kernel before it to end. Needs
    sm_90a or newer."""

class _T_ptx_ldmatrix(v.Modifiers):
    def __call__(self, dst: v.Registers, row: v.SharedPointer, num: v.Constant, trans: v.Constant = False) -> None:
        """Loads `num` matrices of 8 by 8 16-bit elements into registers. Each lane gives the
        address of one row. Only in a kernel."""

class _T_ptx_mapa(v.Modifiers):
    def __call__(self, pointer: v.SharedPointer, rank: v.Integer, space: Any = None, ptx_type: Any = None, result_dtype: Any = None) -> v.Value:
        """The address of the same shared memory in the block of that rank in the cluster. Gives
        uint64. Needs sm_90a or newer."""

class _T_ptx_mbarrier_arrive_expect_tx(v.Modifiers):
    def __call__(self, bar: v.SharedPointer, *more: Any, bytes: v.Integer | None = None, remote: Any = None, cta_id: Any = None, pred: Any = None) -> None:
        """Arrives at an mbarrier, and makes its phase wait for so many more bytes of copies. Needs
        sm_90a or newer."""

class _T_ptx_mbarrier_arrive(v.Modifiers):
    def __call__(self, bar: v.SharedPointer, *more: Any, count: v.Integer = 1, remote: Any = None, cta_id: Any = None, pred: Any = None) -> None:
        """Arrives at an mbarrier `count` times. Needs sm_90a or newer."""
    expect_tx: _T_ptx_mbarrier_arrive_expect_tx
    """`expect_tx(bar, *more, bytes, remote, cta_id, pred)`: Arrives at an mbarrier, and makes
    its phase wait for so many more bytes of copies. Needs sm_90a or newer."""

class _T_ptx_mbarrier_arrive_remote_expect_tx(v.Modifiers):
    def __call__(self, bar: v.SharedPointer, rank: v.Integer, bytes: v.Integer) -> None:
        """Arrives at the same mbarrier in the block of that rank, and makes its phase wait for so
        many more bytes. Needs sm_90a or newer."""

class _T_ptx_mbarrier_arrive_remote(v.Modifiers):
    def __call__(self, bar: v.SharedPointer, rank: v.Integer, count: v.Integer = 1) -> None:
        """Arrives at the same mbarrier in the block of that rank in the cluster. Needs sm_90a or
        newer."""
    expect_tx: _T_ptx_mbarrier_arrive_remote_expect_tx
    """`expect_tx(bar, rank, bytes)`: Arrives at the same mbarrier in the block of that rank,
    and makes its phase wait for so many more bytes. Needs sm_90a or newer."""

class _T_ptx_mbarrier_init(v.Modifiers):
    def __call__(self, bar: v.SharedPointer, count: v.Integer = 1) -> None:
        """Initialises an mbarrier, each of whose phases ends after `count` arrivals. Only in a
        kernel."""

class _T_ptx_mbarrier_release_remote(v.Modifiers):
    def __call__(self, bar: v.SharedPointer, rank: v.Integer) -> None:
        """Like `arrive_remote`, but orders only the accesses to this block's own shared memory.
        That is all that freeing a stage needs, and it spares a fence across the whole device. Needs
        sm_90a or newer."""

class _T_ptx_mbarrier_try_wait(v.Modifiers):
    def __call__(self, bar: v.SharedPointer, parity: v.Integer) -> None:
        """Waits until the mbarrier's phase of this parity has ended. Despite its name, it blocks.
        Needs sm_90a or newer."""

class _T_ptx_mbarrier_try_wait_once(v.Modifiers):
    def __call__(self, bar: v.SharedPointer, parity: v.Integer) -> v.Value:
        """Whether the mbarrier's phase of this parity has ended. It does not block. Gives bool.
        Needs sm_90a or newer."""

class _T_ptx_mbarrier(v.Family):
    arrive: _T_ptx_mbarrier_arrive
    """`arrive(bar, *more, count, remote, cta_id, pred)`: Arrives at an mbarrier `count` times.
    Needs sm_90a or newer."""
    arrive_remote: _T_ptx_mbarrier_arrive_remote
    """`arrive_remote(bar, rank, count)`: Arrives at the same mbarrier in the block of that rank
    in the cluster. Needs sm_90a or newer."""
    init: _T_ptx_mbarrier_init
    """`init(bar, count)`: Initialises an mbarrier, each of whose phases ends after `count`
    arrivals. Only in a kernel."""
    release_remote: _T_ptx_mbarrier_release_remote
    """`release_remote(bar, rank)`: Like `arrive_remote`, but orders only the accesses to this
    block's own shared memory. That is all that freeing a stage needs, and it spares a fence
    across the whole device. Needs sm_90a or newer."""
    try_wait: _T_ptx_mbarrier_try_wait
    """`try_wait(bar, parity)`: Waits until the mbarrier's phase of this parity has ended.
    Despite its name, it blocks. Needs sm_90a or newer."""
    try_wait_once: _T_ptx_mbarrier_try_wait_once
    """`try_wait_once(bar, parity)`: Whether the mbarrier's phase of this parity has ended. It
    does not block. Gives bool. Needs sm_90a or newer."""

class _T_ptx_mma_m16n8k16(v.Modifiers):
    def __call__(self, d: v.Registers, a: v.Registers, b: v.Registers, type: Literal['f16', 'bf16']) -> None:
        """A warp's `mma.sync` on float16 or bfloat16: adds the product of `a` and `b` to `d`. Only
        in a kernel."""

class _T_ptx_mma_m16n8k32_fp8(v.Modifiers):
    def __call__(self, d: v.Registers, a: v.Registers, b: v.Registers, type: Literal['e4m3', 'e5m2'], b_type: Literal['e4m3', 'e5m2']) -> None:
        """A warp's `mma.sync` on float8_e4m3fn or float8_e5m2: adds the product of `a` and `b` to
        `d`. Needs sm_89 or newer."""

class _T_ptx_mma_m16n8k32_i8(v.Modifiers):
    def __call__(self, d: v.Registers, a: v.Registers, b: v.Registers, type: Literal['s8', 'u8'], b_type: Literal['s8', 'u8']) -> None:
        """A warp's `mma.sync` on int8 or uint8: adds the product of `a` and `b` to `d`. Only in a
        kernel."""

class _T_ptx_mma_m16n8k8(v.Modifiers):
    def __call__(self, d: v.Registers, a: v.Registers, b: v.Registers, type: Literal['f16', 'bf16']) -> None:
        """A warp's `mma.sync` on float16 or bfloat16: adds the product of `a` and `b` to `d`. Only
        in a kernel."""

class _T_ptx_mma_m16n8k8_tf32(v.Modifiers):
    def __call__(self, d: v.Registers, a: v.Registers, b: v.Registers, type: Literal['tf32']) -> None:
        """A warp's `mma.sync` on float32: adds the product of `a` and `b` to `d`. Only in a
        kernel."""

class _T_ptx_mma(v.Family):
    m16n8k16: _T_ptx_mma_m16n8k16
    """`m16n8k16(d, a, b, type)`: A warp's `mma.sync` on float16 or bfloat16: adds the product
    of `a` and `b` to `d`. Only in a kernel."""
    m16n8k32_fp8: _T_ptx_mma_m16n8k32_fp8
    """`m16n8k32_fp8(d, a, b, type, b_type)`: A warp's `mma.sync` on float8_e4m3fn or
    float8_e5m2: adds the product of `a` and `b` to `d`. Needs sm_89 or newer."""
    m16n8k32_i8: _T_ptx_mma_m16n8k32_i8
    """`m16n8k32_i8(d, a, b, type, b_type)`: A warp's `mma.sync` on int8 or uint8: adds the
    product of `a` and `b` to `d`. Only in a kernel."""
    m16n8k8: _T_ptx_mma_m16n8k8
    """`m16n8k8(d, a, b, type)`: A warp's `mma.sync` on float16 or bfloat16: adds the product of
    `a` and `b` to `d`. Only in a kernel."""
    m16n8k8_tf32: _T_ptx_mma_m16n8k8_tf32
    """`m16n8k8_tf32(d, a, b, type)`: A warp's `mma.sync` on float32: adds the product of `a`
    and `b` to `d`. Only in a kernel."""

class _T_ptx_setmaxnreg_dec(v.Modifiers):
    def __call__(self, count: v.Constant) -> None:
        """Lowers the registers of each thread of the warpgroup to `count`. Needs sm_90a, sm_100a or
        sm_100f."""

class _T_ptx_setmaxnreg_inc(v.Modifiers):
    def __call__(self, count: v.Constant) -> None:
        """Raises the registers of each thread of the warpgroup to `count`, once others have freed
        them. Needs sm_90a, sm_100a or sm_100f."""

class _T_ptx_setmaxnreg(v.Family):
    dec: _T_ptx_setmaxnreg_dec
    """`dec(count)`: Lowers the registers of each thread of the warpgroup to `count`. Needs
    sm_90a, sm_100a or sm_100f."""
    inc: _T_ptx_setmaxnreg_inc
    """`inc(count)`: Raises the registers of each thread of the warpgroup to `count`, once
    others have freed them. Needs sm_90a, sm_100a or sm_100f."""

class _T_ptx_stmatrix(v.Modifiers):
    def __call__(self, row: v.SharedPointer, src: v.Registers, num: v.Constant, trans: v.Constant = False) -> None:
        """Stores `num` matrices of 8 by 8 16-bit elements from registers. Each lane gives the
        address of one row. Needs sm_90a or newer."""

class _T_ptx_tcgen05_alloc(v.Modifiers):
    def __call__(self, dst: v.SharedPointer, n_cols: v.Integer, cta_group: v.Constant = 1) -> None:
        """A warp allocates columns of tensor memory, and writes their address to `dst`. Needs
        sm_100a or sm_100f."""

class _T_ptx_tcgen05_commit(v.Modifiers):
    def __call__(self, bar: v.SharedPointer, cta_group: v.Constant = 1, cta_mask: v.Integer = 0) -> None:
        """Makes an mbarrier get an arrival once this thread's earlier tcgen05 products and copies
        have ended. Needs sm_100a or sm_100f."""

class _T_ptx_tcgen05_cp(v.Modifiers):
    def __call__(self, taddr: Any, src_desc: Any, shape: Any, cta_group: Any = None, multicast: Any = None, decompress: Any = None, row: Any = None, col: Any = None) -> None:
        """Starts a copy from shared memory to tensor memory."""

class _T_ptx_tcgen05_dealloc(v.Modifiers):
    def __call__(self, address: v.Integer, n_cols: v.Integer, cta_group: v.Constant = 1) -> None:
        """A warp frees columns of tensor memory. Needs sm_100a or sm_100f."""

class _T_ptx_tcgen05_fence_after_thread_sync(v.Modifiers):
    def __call__(self) -> None:
        """Orders later tcgen05 work after the barrier or wait before it. Needs sm_100a or
        sm_100f."""

class _T_ptx_tcgen05_fence_before_thread_sync(v.Modifiers):
    def __call__(self) -> None:
        """Orders earlier tcgen05 work before the barrier or signal that follows. Needs sm_100a or
        sm_100f."""

class _T_ptx_tcgen05_fence(v.Modifiers):
    after_thread_sync: _T_ptx_tcgen05_fence_after_thread_sync
    """`after_thread_sync()`: Orders later tcgen05 work after the barrier or wait before it.
    Needs sm_100a or sm_100f."""
    before_thread_sync: _T_ptx_tcgen05_fence_before_thread_sync
    """`before_thread_sync()`: Orders earlier tcgen05 work before the barrier or signal that
    follows. Needs sm_100a or sm_100f."""

class _T_ptx_tcgen05_ld(v.Modifiers):
    @overload
    def __call__(self, dst: v.Registers, address: v.Integer, num: v.Constant) -> Any:
        """Starts a load of `num` columns of tensor memory, with one lane for each thread. Needs
        sm_100a or sm_100f."""
    @overload
    def __call__(self, *more: Any, shape: Any = None, num: v.Constant | None = None, row: Any = None, col: Any = None, pack: Any = None, **options: Any) -> Any:
        """Starts a load of `num` columns of tensor memory, with one lane for each thread. Needs
        sm_100a or sm_100f."""

class _T_ptx_tcgen05_ld_16_lanes(v.Modifiers):
    def __call__(self, dst: v.Registers, address: v.Integer, num: v.Constant, shape: Literal['16x64b', '16x128b', '16x256b']) -> None:
        """Starts a load from 16 lanes of tensor memory, in the pattern that `shape` names. Needs
        sm_100a or sm_100f."""

class _T_ptx_tcgen05_mma(v.Modifiers):
    def __call__(self, d: v.Integer, a: v.Integer, b: v.Integer, shape: v.Integer, accum: v.Condition, cta_group: v.Constant = 1) -> None:
        """Starts a product of float16 or bfloat16 into tensor memory. `shape` is the instruction
        descriptor, which also gives the types. Needs sm_100a or sm_100f."""

class _T_ptx_tcgen05_mma_i8(v.Modifiers):
    def __call__(self, d: v.Integer, a: v.Integer, b: v.Integer, shape: v.Integer, accum: v.Condition, cta_group: v.Constant = 1) -> None:
        """Starts a product of int8 or uint8 into tensor memory. `shape` is the instruction
        descriptor, which also gives the types. Needs sm_100a."""

class _T_ptx_tcgen05_relinquish_alloc_permit(v.Modifiers):
    def __call__(self, cta_group: v.Constant = 1) -> None:
        """Promises that this block will allocate no more tensor memory. Needs sm_100a or
        sm_100f."""

class _T_ptx_tcgen05_st(v.Modifiers):
    @overload
    def __call__(self, address: v.Integer, src: v.Registers, num: v.Constant) -> Any:
        """Starts a store of `num` columns of tensor memory, with one lane for each thread. Needs
        sm_100a or sm_100f."""
    @overload
    def __call__(self, *more: Any, shape: Any = None, num: v.Constant | None = None, row: Any = None, col: Any = None, unpack: Any = None, **options: Any) -> Any:
        """Starts a store of `num` columns of tensor memory, with one lane for each thread. Needs
        sm_100a or sm_100f."""

class _T_ptx_tcgen05_st_16_lanes(v.Modifiers):
    def __call__(self, address: v.Integer, src: v.Registers, num: v.Constant, shape: Literal['16x64b', '16x128b', '16x256b']) -> None:
        """Starts a store to 16 lanes of tensor memory, in the pattern that `shape` names. Needs
        sm_100a or sm_100f."""

class _T_ptx_tcgen05_wait_ld(v.Modifiers):
    def __call__(self) -> None:
        """Waits for this thread's loads from tensor memory. Needs sm_100a or sm_100f."""

class _T_ptx_tcgen05_wait_st(v.Modifiers):
    def __call__(self) -> None:
        """Waits for this thread's stores to tensor memory. Needs sm_100a or sm_100f."""

class _T_ptx_tcgen05_wait(v.Modifiers):
    ld: _T_ptx_tcgen05_wait_ld
    """`ld()`: Waits for this thread's loads from tensor memory. Needs sm_100a or sm_100f."""
    st: _T_ptx_tcgen05_wait_st
    """`st()`: Waits for this thread's stores to tensor memory. Needs sm_100a or sm_100f."""

class _T_ptx_tcgen05(v.Family):
    alloc: _T_ptx_tcgen05_alloc
    """`alloc(dst, n_cols, cta_group)`: A warp allocates columns of tensor memory, and writes
    their address to `dst`. Needs sm_100a or sm_100f."""
    commit: _T_ptx_tcgen05_commit
    """`commit(bar, cta_group, cta_mask)`: Makes an mbarrier get an arrival once this thread's
    earlier tcgen05 products and copies have ended. Needs sm_100a or sm_100f."""
    cp: _T_ptx_tcgen05_cp
    """`cp(taddr, src_desc, shape, cta_group, multicast, decompress, row, col)`: Starts a copy
    from shared memory to tensor memory."""
    dealloc: _T_ptx_tcgen05_dealloc
    """`dealloc(address, n_cols, cta_group)`: A warp frees columns of tensor memory. Needs
    sm_100a or sm_100f."""
    fence: _T_ptx_tcgen05_fence
    ld: _T_ptx_tcgen05_ld
    """`ld(dst, address, num)`: Starts a load of `num` columns of tensor memory, with one lane
    for each thread. Needs sm_100a or sm_100f."""
    ld_16_lanes: _T_ptx_tcgen05_ld_16_lanes
    """`ld_16_lanes(dst, address, num, shape)`: Starts a load from 16 lanes of tensor memory, in
    the pattern that `shape` names. Needs sm_100a or sm_100f."""
    mma: _T_ptx_tcgen05_mma
    """`mma(d, a, b, shape, accum, cta_group)`: Starts a product of float16 or bfloat16 into
    tensor memory. `shape` is the instruction descriptor, which also gives the types. Needs
    sm_100a or sm_100f."""
    mma_i8: _T_ptx_tcgen05_mma_i8
    """`mma_i8(d, a, b, shape, accum, cta_group)`: Starts a product of int8 or uint8 into tensor
    memory. `shape` is the instruction descriptor, which also gives the types. Needs sm_100a."""
    relinquish_alloc_permit: _T_ptx_tcgen05_relinquish_alloc_permit
    """`relinquish_alloc_permit(cta_group)`: Promises that this block will allocate no more
    tensor memory. Needs sm_100a or sm_100f."""
    st: _T_ptx_tcgen05_st
    """`st(address, src, num)`: Starts a store of `num` columns of tensor memory, with one lane
    for each thread. Needs sm_100a or sm_100f."""
    st_16_lanes: _T_ptx_tcgen05_st_16_lanes
    """`st_16_lanes(address, src, num, shape)`: Starts a store to 16 lanes of tensor memory, in
    the pattern that `shape` names. Needs sm_100a or sm_100f."""
    wait: _T_ptx_tcgen05_wait
    def encode_matrix_descriptor(self, desc: Any, addr: Any, ldo: Any, sdo: Any, swizzle: Any) -> Any:
        """Writes tcgen05's descriptor of a matrix in shared memory. `swizzle` counts none, 32, 64
        and 128 bytes, and then 128 bytes in pieces of 32."""

class _T_ptx_tma:
    def gather4(self, dst: v.SharedPointer, map: v.Value, bar: v.SharedPointer, cta_mask: v.Integer, c0: v.Integer, c1: v.Integer, c2: v.Integer, c3: v.Integer, c4: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA load of four rows, given a column and then the rows. Coordinates are
        innermost first. Needs sm_100a or sm_100f."""
    def load_1d(self, dst: v.SharedPointer, map: v.Value, bar: v.SharedPointer, cta_mask: v.Integer, c0: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA copy of one box into shared memory, whose bytes `bar` counts. Coordinates
        are innermost first. Needs sm_90a or newer."""
    def load_2d(self, dst: v.SharedPointer, map: v.Value, bar: v.SharedPointer, cta_mask: v.Integer, c0: v.Integer, c1: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA copy of one box into shared memory, whose bytes `bar` counts. Coordinates
        are innermost first. Needs sm_90a or newer."""
    def load_3d(self, dst: v.SharedPointer, map: v.Value, bar: v.SharedPointer, cta_mask: v.Integer, c0: v.Integer, c1: v.Integer, c2: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA copy of one box into shared memory, whose bytes `bar` counts. Coordinates
        are innermost first. Needs sm_90a or newer."""
    def load_4d(self, dst: v.SharedPointer, map: v.Value, bar: v.SharedPointer, cta_mask: v.Integer, c0: v.Integer, c1: v.Integer, c2: v.Integer, c3: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA copy of one box into shared memory, whose bytes `bar` counts. Coordinates
        are innermost first. Needs sm_90a or newer."""
    def load_5d(self, dst: v.SharedPointer, map: v.Value, bar: v.SharedPointer, cta_mask: v.Integer, c0: v.Integer, c1: v.Integer, c2: v.Integer, c3: v.Integer, c4: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA copy of one box into shared memory, whose bytes `bar` counts. Coordinates
        are innermost first. Needs sm_90a or newer."""
    def pair_gather4(self, dst: v.SharedPointer, map: v.Value, bar: v.SharedPointer, cta_mask: v.Integer, c0: v.Integer, c1: v.Integer, c2: v.Integer, c3: v.Integer, c4: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Like `gather4`, but the barrier may be in either block of a pair. Coordinates are
        innermost first. Needs sm_100a or sm_100f."""
    def pair_load_1d(self, dst: v.SharedPointer, map: v.Value, bar: v.SharedPointer, cta_mask: v.Integer, c0: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA load whose barrier may be in either block of a pair. Coordinates are
        innermost first. Needs sm_100a or sm_100f."""
    def pair_load_2d(self, dst: v.SharedPointer, map: v.Value, bar: v.SharedPointer, cta_mask: v.Integer, c0: v.Integer, c1: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA load whose barrier may be in either block of a pair. Coordinates are
        innermost first. Needs sm_100a or sm_100f."""
    def pair_load_3d(self, dst: v.SharedPointer, map: v.Value, bar: v.SharedPointer, cta_mask: v.Integer, c0: v.Integer, c1: v.Integer, c2: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA load whose barrier may be in either block of a pair. Coordinates are
        innermost first. Needs sm_100a or sm_100f."""
    def pair_load_4d(self, dst: v.SharedPointer, map: v.Value, bar: v.SharedPointer, cta_mask: v.Integer, c0: v.Integer, c1: v.Integer, c2: v.Integer, c3: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA load whose barrier may be in either block of a pair. Coordinates are
        innermost first. Needs sm_100a or sm_100f."""
    def pair_load_5d(self, dst: v.SharedPointer, map: v.Value, bar: v.SharedPointer, cta_mask: v.Integer, c0: v.Integer, c1: v.Integer, c2: v.Integer, c3: v.Integer, c4: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA load whose barrier may be in either block of a pair. Coordinates are
        innermost first. Needs sm_100a or sm_100f."""
    def reduce_1d(self, map: v.Value, src: v.SharedPointer, combine: Literal['add', 'min', 'max', 'inc', 'dec', 'and', 'or', 'xor'], c0: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA store that combines its box with what is in global memory. Coordinates are
        innermost first. Needs sm_90a or newer."""
    def reduce_2d(self, map: v.Value, src: v.SharedPointer, combine: Literal['add', 'min', 'max', 'inc', 'dec', 'and', 'or', 'xor'], c0: v.Integer, c1: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA store that combines its box with what is in global memory. Coordinates are
        innermost first. Needs sm_90a or newer."""
    def reduce_3d(self, map: v.Value, src: v.SharedPointer, combine: Literal['add', 'min', 'max', 'inc', 'dec', 'and', 'or', 'xor'], c0: v.Integer, c1: v.Integer, c2: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA store that combines its box with what is in global memory. Coordinates are
        innermost first. Needs sm_90a or newer."""
    def reduce_4d(self, map: v.Value, src: v.SharedPointer, combine: Literal['add', 'min', 'max', 'inc', 'dec', 'and', 'or', 'xor'], c0: v.Integer, c1: v.Integer, c2: v.Integer, c3: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA store that combines its box with what is in global memory. Coordinates are
        innermost first. Needs sm_90a or newer."""
    def reduce_5d(self, map: v.Value, src: v.SharedPointer, combine: Literal['add', 'min', 'max', 'inc', 'dec', 'and', 'or', 'xor'], c0: v.Integer, c1: v.Integer, c2: v.Integer, c3: v.Integer, c4: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA store that combines its box with what is in global memory. Coordinates are
        innermost first. Needs sm_90a or newer."""
    def store_1d(self, map: v.Value, src: v.SharedPointer, c0: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA copy of one box into global memory. Coordinates are innermost first. Needs
        sm_90a or newer."""
    def store_2d(self, map: v.Value, src: v.SharedPointer, c0: v.Integer, c1: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA copy of one box into global memory. Coordinates are innermost first. Needs
        sm_90a or newer."""
    def store_3d(self, map: v.Value, src: v.SharedPointer, c0: v.Integer, c1: v.Integer, c2: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA copy of one box into global memory. Coordinates are innermost first. Needs
        sm_90a or newer."""
    def store_4d(self, map: v.Value, src: v.SharedPointer, c0: v.Integer, c1: v.Integer, c2: v.Integer, c3: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA copy of one box into global memory. Coordinates are innermost first. Needs
        sm_90a or newer."""
    def store_5d(self, map: v.Value, src: v.SharedPointer, c0: v.Integer, c1: v.Integer, c2: v.Integer, c3: v.Integer, c4: v.Integer, cache_hint: Literal['', 'evict_first', 'evict_normal', 'evict_last'] = '') -> None:
        """Starts a TMA copy of one box into global memory. Coordinates are innermost first. Needs
        sm_90a or newer."""

class _T_ptx_wgmma_commit_group(v.Modifiers):
    def __call__(self) -> None:
        """Makes a group of the warpgroup's products since the last one. Needs sm_90a."""

class _T_ptx_wgmma_fence(v.Modifiers):
    def __call__(self) -> None:
        """Orders earlier accesses to registers before the `wgmma` that follows. Needs sm_90a."""

class _T_ptx_wgmma_mma_async(v.Modifiers):
    def __call__(self, d: v.Registers, a: v.Integer, b: v.Integer, accum: v.Condition, n: v.Constant, type: Literal['f16', 'bf16'], a_mn_major: v.Constant = 0, b_mn_major: v.Constant = 0) -> None:
        """Starts a warpgroup's product of float16 or bfloat16 into `d`. `a` and `b` describe
        matrices in shared memory. Needs sm_90a."""

class _T_ptx_wgmma_mma_async_fp8(v.Modifiers):
    def __call__(self, d: v.Registers, a: v.Integer, b: v.Integer, accum: v.Condition, n: v.Constant, type: Literal['e4m3', 'e5m2'], b_type: Literal['e4m3', 'e5m2']) -> None:
        """Starts a warpgroup's product of float8_e4m3fn or float8_e5m2 into `d`. `a` and `b`
        describe matrices in shared memory. Needs sm_90a."""

class _T_ptx_wgmma_mma_async_fp8_rs(v.Modifiers):
    def __call__(self, d: v.Registers, a: v.Registers, b: v.Integer, accum: v.Condition, n: v.Constant, type: Literal['e4m3', 'e5m2'], b_type: Literal['e4m3', 'e5m2']) -> None:
        """Starts a warpgroup's product of float8_e4m3fn or float8_e5m2 into `d`. `a` is in
        registers, and `b` describes a matrix in shared memory. Needs sm_90a."""

class _T_ptx_wgmma_mma_async_i8(v.Modifiers):
    def __call__(self, d: v.Registers, a: v.Integer, b: v.Integer, accum: v.Condition, n: v.Constant, type: Literal['s8', 'u8'], b_type: Literal['s8', 'u8']) -> None:
        """Starts a warpgroup's product of int8 or uint8 into `d`. `a` and `b` describe matrices in
        shared memory. Needs sm_90a."""

class _T_ptx_wgmma_mma_async_i8_rs(v.Modifiers):
    def __call__(self, d: v.Registers, a: v.Registers, b: v.Integer, accum: v.Condition, n: v.Constant, type: Literal['s8', 'u8'], b_type: Literal['s8', 'u8']) -> None:
        """Starts a warpgroup's product of int8 or uint8 into `d`. `a` is in registers, and `b`
        describes a matrix in shared memory. Needs sm_90a."""

class _T_ptx_wgmma_mma_async_rs(v.Modifiers):
    def __call__(self, d: v.Registers, a: v.Registers, b: v.Integer, accum: v.Condition, n: v.Constant, type: Literal['f16', 'bf16'], b_mn_major: v.Constant = 0) -> None:
        """Starts a warpgroup's product of float16 or bfloat16 into `d`. `a` is in registers, and
        `b` describes a matrix in shared memory. Needs sm_90a."""

class _T_ptx_wgmma_mma_async_tf32(v.Modifiers):
    def __call__(self, d: v.Registers, a: v.Integer, b: v.Integer, accum: v.Condition, n: v.Constant, type: Literal['tf32']) -> None:
        """Starts a warpgroup's product of float32 into `d`. `a` and `b` describe matrices in shared
        memory. Needs sm_90a."""

class _T_ptx_wgmma_mma_async_tf32_rs(v.Modifiers):
    def __call__(self, d: v.Registers, a: v.Registers, b: v.Integer, accum: v.Condition, n: v.Constant, type: Literal['tf32']) -> None:
        """Starts a warpgroup's product of float32 into `d`. `a` is in registers, and `b` describes
        a matrix in shared memory. Needs sm_90a."""

class _T_ptx_wgmma_wait_group(v.Modifiers):
    def __call__(self, n: v.Constant = 0) -> None:
        """Waits until at most `n` groups of products are pending. Needs sm_90a."""

class _T_ptx_wgmma(v.Family):
    commit_group: _T_ptx_wgmma_commit_group
    """`commit_group()`: Makes a group of the warpgroup's products since the last one. Needs
    sm_90a."""
    fence: _T_ptx_wgmma_fence
    """`fence()`: Orders earlier accesses to registers before the `wgmma` that follows. Needs
    sm_90a."""
    mma_async: _T_ptx_wgmma_mma_async
    """`mma_async(d, a, b, accum, n, type, a_mn_major, b_mn_major)`: Starts a warpgroup's
    product of float16 or bfloat16 into `d`. `a` and `b` describe matrices in shared memory.
    Needs sm_90a."""
    mma_async_fp8: _T_ptx_wgmma_mma_async_fp8
    """`mma_async_fp8(d, a, b, accum, n, type, b_type)`: Starts a warpgroup's product of
    float8_e4m3fn or float8_e5m2 into `d`. `a` and `b` describe matrices in shared memory. Needs
    sm_90a."""
    mma_async_fp8_rs: _T_ptx_wgmma_mma_async_fp8_rs
    """`mma_async_fp8_rs(d, a, b, accum, n, type, b_type)`: Starts a warpgroup's product of
    float8_e4m3fn or float8_e5m2 into `d`. `a` is in registers, and `b` describes a matrix in
    shared memory. Needs sm_90a."""
    mma_async_i8: _T_ptx_wgmma_mma_async_i8
    """`mma_async_i8(d, a, b, accum, n, type, b_type)`: Starts a warpgroup's product of int8 or
    uint8 into `d`. `a` and `b` describe matrices in shared memory. Needs sm_90a."""
    mma_async_i8_rs: _T_ptx_wgmma_mma_async_i8_rs
    """`mma_async_i8_rs(d, a, b, accum, n, type, b_type)`: Starts a warpgroup's product of int8
    or uint8 into `d`. `a` is in registers, and `b` describes a matrix in shared memory. Needs
    sm_90a."""
    mma_async_rs: _T_ptx_wgmma_mma_async_rs
    """`mma_async_rs(d, a, b, accum, n, type, b_mn_major)`: Starts a warpgroup's product of
    float16 or bfloat16 into `d`. `a` is in registers, and `b` describes a matrix in shared
    memory. Needs sm_90a."""
    mma_async_tf32: _T_ptx_wgmma_mma_async_tf32
    """`mma_async_tf32(d, a, b, accum, n, type)`: Starts a warpgroup's product of float32 into
    `d`. `a` and `b` describe matrices in shared memory. Needs sm_90a."""
    mma_async_tf32_rs: _T_ptx_wgmma_mma_async_tf32_rs
    """`mma_async_tf32_rs(d, a, b, accum, n, type)`: Starts a warpgroup's product of float32
    into `d`. `a` is in registers, and `b` describes a matrix in shared memory. Needs sm_90a."""
    wait_group: _T_ptx_wgmma_wait_group
    """`wait_group(n)`: Waits until at most `n` groups of products are pending. Needs sm_90a."""

class _T_ptx:
    SINK: Any
    """A result of an instruction that is dropped."""
    def addr(self, base: Any, byte_offset: Any) -> Any:
        """An address with a constant offset, as an operand of an instruction."""
    annotate: _T_ptx_annotate
    cp_async: _T_ptx_cp_async
    """`cp_async(dst, src, bytes, level, zeros)`: Starts a copy from global to shared memory.
    With `zeros` it writes those, and leaves `src` unread. Only in a kernel."""
    elect_sync: _T_ptx_elect_sync
    """`elect_sync()`: True in exactly one thread of the warp, all of which must call it. Gives
    bool. Needs sm_90a or newer."""
    fence: _T_ptx_fence
    griddepcontrol: _T_ptx_griddepcontrol
    def imm(self, value: Any) -> Any:
        """Marks an operand of an instruction as an immediate."""
    ldmatrix: _T_ptx_ldmatrix
    """`ldmatrix(dst, row, num, trans)`: Loads `num` matrices of 8 by 8 16-bit elements into
    registers. Each lane gives the address of one row. Only in a kernel."""
    mapa: _T_ptx_mapa
    """`mapa(pointer, rank, space, ptx_type, result_dtype)`: The address of the same shared
    memory in the block of that rank in the cluster. Gives uint64. Needs sm_90a or newer."""
    mbarrier: _T_ptx_mbarrier
    mma: _T_ptx_mma
    def pred(self, value: Any) -> Any:
        """Marks an operand of an instruction as a predicate."""
    def prefetch_tensormap(self, map: v.Value) -> None:
        """Fetches a tensor map ahead of its first use. Needs sm_90a or newer."""
    setmaxnreg: _T_ptx_setmaxnreg
    stmatrix: _T_ptx_stmatrix
    """`stmatrix(row, src, num, trans)`: Stores `num` matrices of 8 by 8 16-bit elements from
    registers. Each lane gives the address of one row. Needs sm_90a or newer."""
    tcgen05: _T_ptx_tcgen05
    tma: _T_ptx_tma
    wgmma: _T_ptx_wgmma
    abs: v.Instruction
    activemask: v.Instruction
    add: v.Instruction
    addc: v.Instruction
    and_: v.Instruction
    applypriority: v.Instruction
    atom: v.Instruction
    bar: v.Instruction
    barrier: v.Instruction
    bfe: v.Instruction
    bfi: v.Instruction
    bfind: v.Instruction
    bmsk: v.Instruction
    brev: v.Instruction
    clusterlaunchcontrol: v.Instruction
    clz: v.Instruction
    cnot: v.Instruction
    copysign: v.Instruction
    cos: v.Instruction
    cp: v.Instruction
    createpolicy: v.Instruction
    cvt: v.Instruction
    cvt_pack: v.Instruction
    cvta: v.Instruction
    discard: v.Instruction
    div: v.Instruction
    dp2a: v.Instruction
    dp4a: v.Instruction
    elect: v.Instruction
    ex2: v.Instruction
    fma: v.Instruction
    fns: v.Instruction
    getctarank: v.Instruction
    isspacep: v.Instruction
    ld: v.Instruction
    ldu: v.Instruction
    lg2: v.Instruction
    lop3: v.Instruction
    mad: v.Instruction
    mad24: v.Instruction
    madc: v.Instruction
    match: v.Instruction
    max: v.Instruction
    membar: v.Instruction
    min: v.Instruction
    mov: v.Instruction
    movmatrix: v.Instruction
    mul: v.Instruction
    mul24: v.Instruction
    multimem: v.Instruction
    multimem_ld_reduce: v.Instruction
    multimem_red: v.Instruction
    multimem_st: v.Instruction
    nanosleep: v.Instruction
    neg: v.Instruction
    not_: v.Instruction
    or_: v.Instruction
    popc: v.Instruction
    prefetch: v.Instruction
    prefetchu: v.Instruction
    prmt: v.Instruction
    rcp: v.Instruction
    red: v.Instruction
    red_async: v.Instruction
    redux: v.Instruction
    redux_sync: v.Instruction
    rem: v.Instruction
    rsqrt: v.Instruction
    sad: v.Instruction
    selp: v.Instruction
    set: v.Instruction
    setp: v.Instruction
    shf: v.Instruction
    shfl: v.Instruction
    shfl_sync: v.Instruction
    shl: v.Instruction
    shr: v.Instruction
    sin: v.Instruction
    slct: v.Instruction
    sqrt: v.Instruction
    st: v.Instruction
    st_async: v.Instruction
    st_bulk: v.Instruction
    sub: v.Instruction
    subc: v.Instruction
    szext: v.Instruction
    tanh: v.Instruction
    tensormap: v.Instruction
    tensormap_cp_fenceproxy: v.Instruction
    tensormap_replace: v.Instruction
    testp: v.Instruction
    trap: v.Instruction
    vote: v.Instruction
    vote_sync: v.Instruction
    xor: v.Instruction
    def __getitem__(self, opcode: str) -> v.Instruction: ...

class _TileOperations:
    def abs(self, dst: v.Tile, src: v.Tile | None = None, **options: Any) -> None:
        """The absolute value of each element. With `dst` alone, it works in place."""
    def add(self, dst: v.Tile, a: Any, b: Any, **options: Any) -> None:
        """`a + b`, for slices or numbers."""
    def atomic_add(self, dst: v.Tile, src: v.Tile, **options: Any) -> None:
        """Adds `src` to global or shared memory, each element by a relaxed atomic."""
    def cast(self, dst: v.Tile, src: v.Tile, **options: Any) -> None:
        """Copies a slice, and converts it to the destination's dtype."""
    def copy(self, dst: v.Tile, src: v.Tile, **options: Any) -> None:
        """Copies a slice to one of the same dtype."""
    def copy_async(self, dst: v.Tile, src: v.Tile, **options: Any) -> None:
        """Starts a copy by `cp.async`, by TMA, or to or from tensor memory. The script must wait
        for it."""
    def exp(self, dst: v.Tile, src: v.Tile | None = None, bias: Any = None, scale: Any = None, **options: Any) -> None:
        """e to the power of each element. With `dst` alone, it works in place."""
    def exp2(self, dst: v.Tile, src: v.Tile | None = None, bias: Any = None, scale: Any = None, **options: Any) -> None:
        """2 to the power of each element. With `dst` alone, it works in place."""
    def exp2_fma(self, dst: v.Tile, src: Any, scale: Any, bias: Any, **options: Any) -> None:
        """`exp2(src * scale + bias)`."""
    def exp_fma(self, dst: v.Tile, src: Any, scale: Any, bias: Any, **options: Any) -> None:
        """`exp(src * scale + bias)`."""
    def fdiv(self, dst: v.Tile, a: Any, b: Any, **options: Any) -> None:
        """`a / b`, for slices or numbers."""
    def fill(self, dst: v.Tile, value: v.Number, **options: Any) -> None:
        """Sets every element to one number."""
    def fma(self, dst: v.Tile, src: Any, scale: Any, bias: Any, **options: Any) -> None:
        """`src * scale + bias`, rounded once."""
    def gelu(self, dst: v.Tile, src: v.Tile | None = None, **options: Any) -> None:
        """The GELU of each element, by `erf`. With `dst` alone, it works in place."""
    def gelu_tanh(self, dst: v.Tile, src: v.Tile | None = None, **options: Any) -> None:
        """The GELU of each element, by the usual approximation. With `dst` alone, it works in
        place."""
    def gemm(self, D: v.Tile, A: v.Tile, B: v.Tile, C: v.Tile, transpose_A: v.Constant = False, transpose_B: v.Constant = False, alpha: Any = 1, beta: Any = 0, **options: Any) -> None:
        """`D = alpha * A @ B + beta * C`, by `mma.sync` on fragments. Untransposed, A is (M, K) and
        B is (K, N)."""
    @overload
    def gemm_async(self, C: v.Tile, A: v.Tile, B: v.Tile, transA: v.Constant = False, transB: v.Constant = False, accum: Any = False, **options: Any) -> None:
        """Starts `C = A @ B.T`, plus C if `accum`, by `wgmma` or `tcgen05`. Untransposed, A is (M,
        K) and B is (N, K)."""
    @overload
    def gemm_async(self, C: v.Tile, A: v.Tile, B: v.Tile, SFA: v.Tile, SFB: v.Tile, transA: v.Constant = False, transB: v.Constant = False, accum: Any = False, **options: Any) -> None:
        """Starts `C = A @ B.T`, plus C if `accum`, by `wgmma` or `tcgen05`. Untransposed, A is (M,
        K) and B is (N, K)."""
    def log2(self, dst: v.Tile, src: v.Tile | None = None, bias: Any = None, scale: Any = None, **options: Any) -> None:
        """The logarithm to base 2 of each element. With `dst` alone, it works in place."""
    def log2_fma(self, dst: v.Tile, src: Any, scale: Any, bias: Any, **options: Any) -> None:
        """`log2(src * scale + bias)`."""
    def map(self, dst: v.Tile, function: Any, *more: Any, **options: Any) -> None:
        """Sets each element to a function of the sources' elements, and perhaps of its indices."""
    def max(self, dst: v.Tile, src: v.Tile, axes: Any = -1, accum: v.Constant = False, **options: Any) -> None:
        """The largest element of each row, which runs along `axes`. With `accum`, what `dst` holds
        counts too."""
    def maximum(self, dst: v.Tile, a: Any, b: Any, **options: Any) -> None:
        """The larger of `a` and `b`, for slices or numbers."""
    def min(self, dst: v.Tile, src: v.Tile, axes: Any = -1, accum: v.Constant = False, **options: Any) -> None:
        """The smallest element of each row, which runs along `axes`. With `accum`, what `dst` holds
        counts too."""
    def minimum(self, dst: v.Tile, a: Any, b: Any, **options: Any) -> None:
        """The smaller of `a` and `b`, for slices or numbers."""
    def mul(self, dst: v.Tile, a: Any, b: Any, **options: Any) -> None:
        """`a * b`, for slices or numbers."""
    def permute_layout(self, dst: v.Tile, src: v.Tile, **options: Any) -> None:
        """A copy whose slices may share memory. All threads read, wait at a barrier, write, and
        wait again."""
    def reciprocal(self, dst: v.Tile, src: v.Tile | None = None, **options: Any) -> None:
        """1 divided by each element. With `dst` alone, it works in place."""
    def rsqrt(self, dst: v.Tile, src: v.Tile | None = None, **options: Any) -> None:
        """1 divided by the square root of each element. With `dst` alone, it works in place."""
    def scaled_gemm_async(self, C: v.Tile, A: v.Tile, B: v.Tile, SFA: v.Tile, SFB: v.Tile, transA: v.Constant = False, transB: v.Constant = False, accum: Any = False, **options: Any) -> None:
        """Like `gemm_async`, but first multiplies each block of a row by its scale in `SFA` or
        `SFB`."""
    def select(self, dst: v.Tile, condition: Any, a: Any, b: Any, **options: Any) -> None:
        """`a` where the condition is not 0, and else `b`."""
    def silu(self, dst: v.Tile, src: v.Tile | None = None, **options: Any) -> None:
        """Each element times its sigmoid. With `dst` alone, it works in place."""
    def sqrt(self, dst: v.Tile, src: v.Tile | None = None, bias: Any = None, scale: Any = None, **options: Any) -> None:
        """The square root of each element. With `dst` alone, it works in place."""
    def sqrt_fma(self, dst: v.Tile, src: Any, scale: Any, bias: Any, **options: Any) -> None:
        """`sqrt(src * scale + bias)`."""
    def sub(self, dst: v.Tile, a: Any, b: Any, **options: Any) -> None:
        """`a - b`, for slices or numbers."""
    def sum(self, dst: v.Tile, src: v.Tile, axes: Any = -1, accum: v.Constant = False, **options: Any) -> None:
        """The sum of each row, which runs along `axes`. With `accum`, what `dst` holds counts
        too."""
    def tanh(self, dst: v.Tile, src: v.Tile | None = None, **options: Any) -> None:
        """The hyperbolic tangent of each element. With `dst` alone, it works in place."""
    def zero(self, dst: v.Tile, **options: Any) -> None:
        """Sets every element to zero."""

class _T_tile(_TileOperations):
    cluster: _TileOperations
    cta: _TileOperations
    warp: _TileOperations
    warpgroup: _TileOperations
    wg: _TileOperations

class _T:
    def Add(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `Add` of the tree dump, even between literals."""
    def And(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `And` of the tree dump, even between literals."""
    def BitwiseAnd(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `BitwiseAnd` of the tree dump, even between literals."""
    def BitwiseNot(self, a: v.Number) -> v.Value:
        """`~a`, always as a node."""
    def BitwiseOr(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `BitwiseOr` of the tree dump, even between literals."""
    def BitwiseXor(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `BitwiseXor` of the tree dump, even between literals."""
    def Broadcast(self, value: Any, lanes: v.Constant) -> v.Value:
        """A vector with one value in every lane."""
    def Call(self, op: Any, args: Any, ty: Any = None, attrs: Any = None, ty_args: Any = None) -> v.Value:
        """Like `T.call`, with the operands in a list."""
    def Cast(self, dtype: v.DTypeLike, value: Any) -> v.Value:
        """Converts a number to a dtype, always as a node."""
    def CeilDiv(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `CeilDiv` of the tree dump, even between literals."""
    def ComposeLayout(self, per_element: Any, swizzle_len: Any, atom_len: Any, tile_layout: Any) -> v.Layout:
        """A layout with a swizzle, which XORs some bits of the offset in memory into lower ones."""
    def DataType(self, name: Any) -> v.DType:
        """The dtype of a name such as "float16"."""
    def Div(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `Div` of the tree dump, even between literals."""
    def EQ(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `EQ` of the tree dump, even between literals."""
    def FloorDiv(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `FloorDiv` of the tree dump, even between literals."""
    def FloorMod(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `FloorMod` of the tree dump, even between literals."""
    def Func(self, parameters: Any, result: Any) -> v.Type:
        """The type of a function."""
    def GE(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `GE` of the tree dump, even between literals."""
    def GT(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `GT` of the tree dump, even between literals."""
    def GlobalVar(self, name: Any) -> v.Value:
        """The module's function of this name."""
    def Iter(self, extent: Any, stride: Any, axis: Any) -> v.Layout:
        """One digit of a layout."""
    def LE(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `LE` of the tree dump, even between literals."""
    def LShift(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `LShift` of the tree dump, even between literals."""
    def LT(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `LT` of the tree dump, even between literals."""
    def Lambda(self, types: Any, body: Any) -> v.Value:
        """A lambda as a value of the IR, whose parameters have these types."""
    def Let(self, value: Any, body: Any = None, where: Any = None) -> v.Value:
        """Evaluates `value` once, and applies the lambda `body` to it."""
    def Max(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `Max` of the tree dump, even between literals."""
    def Min(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `Min` of the tree dump, even between literals."""
    def Mod(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `Mod` of the tree dump, even between literals."""
    def Mul(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `Mul` of the tree dump, even between literals."""
    def NE(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `NE` of the tree dump, even between literals."""
    def Not(self, a: v.Number) -> v.Value:
        """`not a`, always as a node."""
    def Op(self, name: Any) -> v.Value:
        """The operator of this name."""
    def Opaque(self, name: Any) -> v.Type:
        """A type that has only a name."""
    def Or(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `Or` of the tree dump, even between literals."""
    def Ptr(self, element: Any, scope: str | None = None) -> v.Type:
        """The type of a pointer."""
    R: v.Digits
    """The replicas of a layout, as in `R[extents:strides]`."""
    def RShift(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `RShift` of the tree dump, even between literals."""
    def Ramp(self, base: Any, stride: Any, lanes: v.Constant) -> v.Value:
        """The vector `base`, `base + stride` and so on."""
    S: v.Digits
    """The shard of a layout, as in `S[extents:strides]`."""
    def SMEMPool(self) -> v.Pool:
        """A pool of shared memory, which places its tensors in order."""
    def Select(self, condition: v.Condition, true_value: v.Number, false_value: v.Number) -> v.Value:
        """One of two values, both of which are evaluated."""
    def Shuffle(self, vectors: Any, indices: Any) -> v.Value:
        """A vector of chosen lanes of other vectors."""
    def Sub(self, a: v.Number, b: v.Number) -> v.Value:
        """The node `Sub` of the tree dump, even between literals."""
    def Tensor(self, shape: v.Shape, dtype: v.DTypeLike | None = None, scope: str | None = None, align: v.Constant | None = None, layout: v.Layout | None = None, data_alignment: Any = None, strides: Any = None) -> v.Type:
        """The type of a tensor. The dtype defaults to float32."""
    def TensorMap(self) -> v.Type:
        """The type of a tensor map, for a parameter."""
    def TensorRegion(self, tensor: Any, begins: Any, extents: Any) -> v.Value:
        """A slice of a tensor, from its first indices and its extents."""
    TileLayout: _T_TileLayout
    """`TileLayout(layout)`: A layout, from `S[extents:strides]` and perhaps replicas and an
    offset."""
    def Tuple(self, *more: Any) -> v.Type:
        """The type of a tuple."""
    def TupleGetItem(self, tuple: Any, index: Any) -> v.Value:
        """One item of a tuple."""
    def abs(self, x: v.Number) -> v.Value:
        """The absolute value."""
    def address_of(self, element: Any) -> v.Value:
        """A pointer to an element, or to the first element of a slice or a tensor."""
    def aligned_ramp(self, base: v.Integer, ty_args: Any) -> Any:
        """The ramp from `base` by ones. As an index it promises that the elements are adjacent and
        aligned to their total size, or to 16 bytes, so that wide instructions can move them."""
    def alloc_buffer(self, shape: v.Shape, dtype: v.DTypeLike | None = None, scope: str | None = None, align: v.Constant | None = None, layout: v.Layout | None = None) -> v.Tensor:
        """A new tensor, by default in global memory."""
    def alloc_local(self, shape: v.Shape, dtype: v.DTypeLike | None = None, align: v.Constant | None = None, layout: v.Layout | None = None) -> v.Tensor:
        """A new tensor in each thread's registers. If its layout names threads, it is a
        fragment."""
    def alloc_reduced(self, fragment: v.Tensor, axis: Any = None, dtype: v.DTypeLike | None = None, partial: Any = None) -> v.Tensor:
        """Registers for the reduction of a fragment along an axis, which broadcast back over it."""
    def alloc_scalar(self, dtype: v.DTypeLike | None = None, scope: str | None = None) -> Any:
        """A new mutable scalar, by default local."""
    def alloc_shared(self, shape: v.Shape, dtype: v.DTypeLike | None = None, align: v.Constant | None = None, layout: v.Layout | None = None) -> v.Tensor:
        """A new tensor in shared memory."""
    def alloc_tensor(self, ty_args: Any) -> Any:
        """Allocates a tensor of the given type."""
    def asm(self, text: str, outputs: Any = None, inputs: Any = None, updates: Any = None) -> None:
        """Inline PTX, with operands as in CUDA's `asm`. Only in a kernel."""
    def assume(self, condition: v.Condition) -> None:
        """States a fact for passes to rely on. The host checks it, and so does a kernel under
        `--check`."""
    def attr(self, attrs: Any) -> Any:
        """Apache TVM's attributes of a statement, of which those about the launch are read."""
    def bitwise_and(self, a: v.Number, b: v.Number) -> v.Value:
        """`a & b`."""
    def bitwise_not(self, a: v.Number) -> v.Value:
        """`~a`."""
    def bitwise_or(self, a: v.Number, b: v.Number) -> v.Value:
        """`a | b`."""
    def bitwise_xor(self, a: v.Number, b: v.Number) -> v.Value:
        """`a ^ b`."""
    def call(self, op: Any, *more: Any, ty: Any = None, attrs: Any = None, ty_args: Any = None) -> v.Value:
        """Calls an operator by its name, or a function. The operator need not be known to
        flatir."""
    def call_packed(self, name: Any, *more: Any) -> None:
        """Apache TVM's call of "runtime.cuTensorMapEncodeTiled". No other name is known."""
    def cast(self, value: Any, dtype: v.DTypeLike) -> v.Value:
        """Converts a number to a dtype."""
    def ceil(self, x: v.Float) -> v.Value:
        """Rounds up to a whole number."""
    def ceildiv(self, a: v.Number, b: v.Number) -> v.Value:
        """`a` divided by `b`, rounded up."""
    def checked_add(self, a: v.Number, b: v.Number) -> v.Value:
        """The sum, or a fault if it overflows. `--check` adds it."""
    def checked_index(self, index: v.Number, extent: v.Number, tensor: str) -> v.Value:
        """The index, if it is at least 0 and below the extent, and else a fault. `--check` adds
        it."""
    def checked_mul(self, a: v.Number, b: v.Number) -> v.Value:
        """The product, or a fault if it overflows. `--check` adds it."""
    def checked_sub(self, a: v.Number, b: v.Number) -> v.Value:
        """The difference, or a fault if it overflows. `--check` adds it."""
    def checked_that(self, condition: v.Condition, fault: str, value: v.Number = 0) -> v.Value:
        """The value, if the condition holds, and else the fault that `fault` describes. `--check`
        adds it."""
    def constexpr(self, value: Any) -> Any:
        """Gives its argument, which must be a constant."""
    def cos(self, x: v.Float) -> v.Value:
        """The cosine of an angle in radians."""
    def cta_id(self, extent: Any, axis: v.Constant = 0, preferred: Any = None) -> Any:
        """The index of the block in the grid. The extent also says how the kernel is launched.
        Gives int32. Only in a kernel."""
    def cta_id_in_cluster(self, extent: Any, axis: v.Constant = 0, preferred: Any = None) -> Any:
        """The index of the block in its cluster. The extent also says how the kernel is launched.
        Gives int32. Only in a kernel."""
    cuda: _T_cuda
    def decl_buffer(self, shape: v.Shape, dtype: v.DTypeLike | None = None, data: v.Pointer | None = None, elem_offset: v.Integer | None = None, scope: str | None = None, align: v.Constant | None = None, layout: v.Layout | None = None, allocated_addr: Any = None) -> v.Tensor:
        """A tensor over existing memory: at `data`, or in tensor memory at `allocated_addr`."""
    def decl_scalar(self, dtype: v.DTypeLike, data: v.Pointer, elem_offset: v.Integer | None = None, scope: str | None = None) -> Any:
        """A mutable scalar over existing memory."""
    def decl_tensor(self, data: Any, elem_offset: v.Integer = 0, *, ty_args: Any) -> Any:
        """Declares a tensor over existing memory. `elem_offset` counts elements of the new tensor's
        own type."""
    @overload
    def device_entry(self, *more: v.Integer, **options: Any) -> v.Context:
        """Runs the rest of the body, or the body of a `with`, on the GPU. Only on the host."""
    @overload
    def device_entry(self, *more: Any, launch: Any = None, kernel_attrs: Any = None, attrs: Any = None) -> v.Context:
        """Runs the rest of the body, or the body of a `with`, on the GPU. Only on the host."""
    def dynamic(self, name: Any, dtype: v.DTypeLike | None = None) -> v.Value:
        """A shape symbol, which the extent or stride of a parameter binds. It is int32 by
        default."""
    def erf(self, x: v.Float) -> v.Value:
        """The error function."""
    def evaluate(self, value: Any) -> None:
        """Evaluates an expression as a statement."""
    def exp(self, x: v.Float) -> v.Value:
        """e to the power of `x`."""
    def exp2(self, x: v.Float) -> v.Value:
        """2 to the power of `x`."""
    def filter(self, thread: Any, predicate: Any) -> v.Value:
        """Gives `predicate`. Apache TVM marks a condition on threads so."""
    def floor(self, x: v.Float) -> v.Value:
        """Rounds down to a whole number."""
    def floordiv(self, a: v.Number, b: v.Number) -> v.Value:
        """`a // b`, which rounds toward minus infinity."""
    def floormod(self, a: v.Number, b: v.Number) -> v.Value:
        """`a % b`, which has the sign of `b`."""
    def fma(self, a: v.Float, b: v.Float, c: v.Float) -> v.Value:
        """`a * b + c`, rounded once."""
    def from_bits(self, dtype: v.DTypeLike, bits: Any) -> v.Value:
        """The float constant with these bits."""
    def func_attr(self, attrs: Any) -> None:
        """Gives the function attributes, such as `global_symbol`."""
    @overload
    def function(self, definition: _F, /) -> _F:
        """Makes a function of the module, which is exported unless it is private."""
    @overload
    def function(self, private: Any = None, persistent: Any = None, name: Any = None) -> Callable[[_F], _F]:
        """Makes a function of the module, which is exported unless it is private."""
    def grid(self, *more: Any) -> v.Loop:
        """Nested loops. Each argument is an extent, or a start and an extent."""
    def handle(self, element: Any = None, scope: str | None = None) -> v.Type:
        """The type of a pointer, by default to nothing in particular."""
    def if_then_else(self, condition: v.Condition, true_value: v.Number, false_value: v.Number) -> v.Value:
        """One of two values. Unlike `T.Select`, it evaluates only the one that it gives."""
    @overload
    def inline(self, definition: _F, /) -> _F:
        """Makes a function that is expanded at each call. Its arguments are pasted, not copied."""
    @overload
    def inline(self) -> Callable[[_F], _F]:
        """Makes a function that is expanded at each call. Its arguments are pasted, not copied."""
    @overload
    def ir_module(self, definition: _F, /) -> _F:
        """Makes a module of a class, whose functions may call each other in any order."""
    @overload
    def ir_module(self) -> Callable[[_F], _F]:
        """Makes a module of a class, whose functions may call each other in any order."""
    def isinf(self, x: v.Number) -> v.Value:
        """Whether a float is an infinity."""
    def isnan(self, x: v.Number) -> v.Value:
        """Whether a float is NaN."""
    def isnullptr(self, pointer: Any) -> v.Value:
        """Whether a pointer is null."""
    def lane_id(self, extent: Any, axis: v.Constant = 0, preferred: Any = None) -> Any:
        """The index of the thread in its warp. The extent also says how the kernel is launched.
        Gives int32. Only in a kernel."""
    def launch(self, kernel: Any, *more: Any, **options: Any) -> None:
        """Launches a kernel. Compiling makes this of a `T.device_entry`. Only on the host."""
    def launch_attr(self, name: Literal['tirx.launch_bounds_min_blocks_per_sm', 'tirx.max_registers', 'tirx.dyn_smem_bytes', 'tirx.required_block_size', 'tirx.preferred_cluster'], *more: v.Constant) -> None:
        """Says, from inside a kernel, how to compile or launch it. Only in a kernel."""
    let: v.Let
    """In `x: T.let = e`, binds a name to one value."""
    def local_scalar(self, dtype: v.DTypeLike | None = None) -> Any:
        """A new mutable scalar in a register."""
    def log(self, x: v.Float) -> v.Value:
        """The natural logarithm."""
    def log2(self, x: v.Float) -> v.Value:
        """The logarithm to base 2."""
    def match_buffer(self, handle: Any, shape: v.Shape, dtype: v.DTypeLike | None = None, **options: Any) -> v.Tensor:
        """Under `T.prim_func`, makes a tensor parameter of a `T.handle`."""
    def max(self, a: v.Number, b: v.Number) -> v.Value:
        """The larger of two numbers. It skips NaN."""
    def meta_var(self, value: Any) -> Any:
        """In an assignment, names the expression itself and not its value. This is how a function
        names a constant."""
    def min(self, a: v.Number, b: v.Number) -> v.Value:
        """The smaller of two numbers. It skips NaN."""
    def mma_shared_layout(self, dtype: v.DTypeLike, swizzle_mode: Any, shape: v.Shape) -> v.Layout:
        """The layout of shared memory that the tensor cores and TMA use."""
    def module_attrs(self, attrs: Any) -> None:
        """Gives the module attributes."""
    def module_global_infos(self, infos: Any) -> None:
        """Stores Apache TVM's global infos in the module."""
    def parallel(self, start: v.Integer, stop: v.Integer | None = None, step: v.Integer | None = None, dtype: v.DTypeLike | None = None, annotations: Any = None) -> v.Loop:
        """A loop whose iterations are marked as independent."""
    def popcount(self, x: v.Integer) -> v.Value:
        """How many bits are 1."""
    def pow(self, x: v.Float, y: v.Float) -> v.Value:
        """`x` to the power of `y`."""
    @overload
    def prim_func(self, definition: _F, /) -> _F:
        """Like `T.function`, with Apache TVM's rules for assignment."""
    @overload
    def prim_func(self, private: Any = None, persistent: Any = None, name: Any = None) -> Callable[[_F], _F]:
        """Like `T.function`, with Apache TVM's rules for assignment."""
    def print(self, *more: Any, **options: Any) -> None:
        """Prints text, numbers and tiles, with `sep` between them. A tile comes in logical order.
        `barrier` numbers a barrier for the warpgroup that holds it."""
    def ptr_byte_offset(self, pointer: v.Pointer, bytes: v.Integer, dtype: v.DTypeLike | None = None, ty_args: Any = None) -> v.Value:
        """A pointer so many bytes further on."""
    ptx: _T_ptx
    def refuse(self, *more: Any, **options: Any) -> None:
        """Ends the call with an error, whose message is this text and these numbers. Only on the
        host."""
    def region(self, op: Any, *more: Any, attrs: Any = None, params: Any = None, results: Any = None) -> v.Context:
        """After `with`, any operator that has a body, by its name."""
    def reinterpret(self, first: Any, value: Any = None, ty: Any = None) -> v.Value:
        """The same bits as another type, or as a pointer."""
    def round(self, x: v.Float) -> v.Value:
        """Rounds to the nearest whole number. Ties go to even."""
    def rsqrt(self, x: v.Float) -> v.Value:
        """1 divided by the square root."""
    def serial(self, start: v.Integer, stop: v.Integer | None = None, step: v.Integer | None = None, dtype: v.DTypeLike | None = None, annotations: Any = None, unroll: Any = None) -> v.Loop:
        """A loop like `range`. `unroll` asks the CUDA compiler to unroll it, or not to."""
    def shared_scalar(self, dtype: v.DTypeLike | None = None) -> Any:
        """A new mutable scalar in shared memory."""
    def shift_left(self, a: v.Number, b: v.Number) -> v.Value:
        """`a << b`."""
    def shift_right(self, a: v.Number, b: v.Number) -> v.Value:
        """`a >> b`."""
    def sin(self, x: v.Float) -> v.Value:
        """The sine of an angle in radians."""
    def sqrt(self, x: v.Float) -> v.Value:
        """The square root, correctly rounded."""
    def tanh(self, x: v.Float) -> v.Value:
        """The hyperbolic tangent."""
    def tensor_data(self, tensor: v.Tensor) -> v.Value:
        """A pointer to a tensor's first element."""
    def tensormap_encode_tiled(self, map: v.Value, data: v.Pointer, *more: v.Integer, **options: Any) -> None:
        """Fills a tensor map, from the arguments of `cuTensorMapEncodeTiled`. Only on the host."""
    def thread_id(self, extent: Any, axis: v.Constant = 0, preferred: Any = None) -> Any:
        """The index of the thread in its block. The extent also says how the kernel is launched.
        Gives int32. Only in a kernel."""
    def thread_id_in_wg(self, extent: Any, axis: v.Constant = 0, preferred: Any = None) -> Any:
        """The index of the thread in its warpgroup. The extent also says how the kernel is
        launched. Gives int32. Only in a kernel."""
    tile: _T_tile
    def trunc(self, x: v.Float) -> v.Value:
        """Rounds toward zero to a whole number."""
    def truncdiv(self, a: v.Number, b: v.Number) -> v.Value:
        """`a` divided by `b`, rounded toward zero as in C."""
    def truncmod(self, a: v.Number, b: v.Number) -> v.Value:
        """The remainder as in C, which has the sign of `a`."""
    def tvm_access_ptr(self, ptype: Any, data: v.Pointer, offset: Any, extent: Any, rw_mask: Any) -> v.Value:
        """Apache TVM's pointer `offset` elements after `data`."""
    def tvm_stack_alloca(self, kind: Literal['tensormap'], count: v.Constant) -> v.Value:
        """A blank tensor map, for `T.tensormap_encode_tiled` to fill. Only on the host."""
    def tvm_storage_sync(self, storage_scope: Any, is_load: Any = None, num_blocks: Any = None) -> None:
        """Apache TVM's barrier: for "shared" that of the block, and for "warp" that of the warp."""
    def tvm_warp_shuffle(self, mask: Any, value: Any, lane: Any, width: Any, warp_size: Any) -> v.Value:
        """Apache TVM's name for `T.cuda.__shfl_sync`."""
    def tvm_warp_shuffle_down(self, mask: Any, value: Any, lane: Any, width: Any, warp_size: Any) -> v.Value:
        """Apache TVM's name for `T.cuda.__shfl_down_sync`."""
    def tvm_warp_shuffle_up(self, mask: Any, value: Any, lane: Any, width: Any, warp_size: Any) -> v.Value:
        """Apache TVM's name for `T.cuda.__shfl_up_sync`."""
    def tvm_warp_shuffle_xor(self, mask: Any, value: Any, lane: Any, width: Any, warp_size: Any) -> v.Value:
        """Apache TVM's name for `T.cuda.__shfl_xor_sync`."""
    def unroll(self, start: v.Integer, stop: v.Integer | None = None, step: v.Integer | None = None, dtype: v.DTypeLike | None = None, annotations: Any = None) -> v.Loop:
        """A loop that flatir unrolls, if its bounds are constant."""
    def vectorized(self, start: v.Integer, stop: v.Integer | None = None, step: v.Integer | None = None, dtype: v.DTypeLike | None = None, annotations: Any = None) -> v.Loop:
        """A loop that becomes operations on vectors, if it can."""
    def warp_id(self, extent: Any, axis: v.Constant = 0, preferred: Any = None) -> Any:
        """The index of the warp in its block. The extent also says how the kernel is launched.
        Gives int32. Only in a kernel."""
    def warp_id_in_wg(self, extent: Any, axis: v.Constant = 0, preferred: Any = None) -> Any:
        """The index of the warp in its warpgroup. The extent also says how the kernel is launched.
        Gives int32. Only in a kernel."""
    def warpgroup_id(self, extent: Any, axis: v.Constant = 0, preferred: Any = None) -> Any:
        """The index of the warpgroup in its block. The extent also says how the kernel is launched.
        Gives int32. Only in a kernel."""
    def Axis(self, name: Any) -> v.Axis:
        """The axis of a layout that has this name."""
    def Buffer(self, shape: v.Shape, dtype: v.DTypeLike | None = None, scope: str | None = None, align: v.Constant | None = None, layout: v.Layout | None = None, data_alignment: Any = None, strides: Any = None) -> v.Type:
        """The type of a tensor. The dtype defaults to float32."""
    def broadcast(self, value: Any, lanes: v.Constant) -> v.Value:
        """A vector with one value in every lane."""
    def fabs(self, x: v.Number) -> v.Value:
        """The absolute value."""
    def handle_add_byte_offset(self, pointer: v.Pointer, bytes: v.Integer, dtype: v.DTypeLike | None = None, ty_args: Any = None) -> v.Value:
        """A pointer so many bytes further on."""
    @overload
    def macro(self, definition: _F, /) -> _F:
        """Makes a function that is expanded at each call. Its arguments are pasted, not copied."""
    @overload
    def macro(self) -> Callable[[_F], _F]:
        """Makes a function that is expanded at each call. Its arguments are pasted, not copied."""
    def nearbyint(self, x: v.Float) -> v.Value:
        """Rounds to the nearest whole number. Ties go to even."""
    def ramp(self, base: Any, stride: Any, lanes: v.Constant) -> v.Value:
        """The vector `base`, `base + stride` and so on."""
    def select(self, condition: v.Condition, true_value: v.Number, false_value: v.Number) -> v.Value:
        """One of two values, both of which are evaluated."""
    def tma_shared_layout(self, dtype: v.DTypeLike, swizzle_mode: Any, shape: v.Shape) -> v.Layout:
        """The layout of shared memory that the tensor cores and TMA use."""
    def tvm_warp_activemask(self) -> v.Value:
        """A bit for each lane that is running together with this one. Gives uint32. Only in a
        kernel."""
    def type_annotation(self, name: Any) -> v.DType:
        """The dtype of a name such as "float16"."""
    cluster: _TileOperations
    cta: _TileOperations
    warp: _TileOperations
    warpgroup: _TileOperations
    wg: _TileOperations
    SwizzleMode: v.SwizzleMode
    bool: v.DType
    boolx2: v.DType
    boolx4: v.DType
    boolx8: v.DType
    boolx16: v.DType
    int8: v.DType
    int8x2: v.DType
    int8x4: v.DType
    int8x8: v.DType
    int8x16: v.DType
    int16: v.DType
    int16x2: v.DType
    int16x4: v.DType
    int16x8: v.DType
    int16x16: v.DType
    int32: v.DType
    int32x2: v.DType
    int32x4: v.DType
    int32x8: v.DType
    int32x16: v.DType
    int64: v.DType
    int64x2: v.DType
    int64x4: v.DType
    int64x8: v.DType
    int64x16: v.DType
    uint8: v.DType
    uint8x2: v.DType
    uint8x4: v.DType
    uint8x8: v.DType
    uint8x16: v.DType
    uint16: v.DType
    uint16x2: v.DType
    uint16x4: v.DType
    uint16x8: v.DType
    uint16x16: v.DType
    uint32: v.DType
    uint32x2: v.DType
    uint32x4: v.DType
    uint32x8: v.DType
    uint32x16: v.DType
    uint64: v.DType
    uint64x2: v.DType
    uint64x4: v.DType
    uint64x8: v.DType
    uint64x16: v.DType
    float16: v.DType
    float16x2: v.DType
    float16x4: v.DType
    float16x8: v.DType
    float16x16: v.DType
    bfloat16: v.DType
    bfloat16x2: v.DType
    bfloat16x4: v.DType
    bfloat16x8: v.DType
    bfloat16x16: v.DType
    float32: v.DType
    float32x2: v.DType
    float32x4: v.DType
    float32x8: v.DType
    float32x16: v.DType
    float64: v.DType
    float64x2: v.DType
    float64x4: v.DType
    float64x8: v.DType
    float64x16: v.DType
    float8_e4m3fn: v.DType
    float8_e4m3fnx2: v.DType
    float8_e4m3fnx4: v.DType
    float8_e4m3fnx8: v.DType
    float8_e4m3fnx16: v.DType
    float8_e5m2: v.DType
    float8_e5m2x2: v.DType
    float8_e5m2x4: v.DType
    float8_e5m2x8: v.DType
    float8_e5m2x16: v.DType
    float4_e2m1fn: v.DType
    float4_e2m1fnx2: v.DType
    float4_e2m1fnx4: v.DType
    float4_e2m1fnx8: v.DType
    float4_e2m1fnx16: v.DType
    float8_e8m0fnu: v.DType
    float8_e8m0fnux2: v.DType
    float8_e8m0fnux4: v.DType
    float8_e8m0fnux8: v.DType
    float8_e8m0fnux16: v.DType
    int4: v.DType
    int4x2: v.DType
    int4x4: v.DType
    int4x8: v.DType
    int4x16: v.DType
    uint4: v.DType
    uint4x2: v.DType
    uint4x4: v.DType
    uint4x8: v.DType
    uint4x16: v.DType
    uint128: v.DType
    uint128x2: v.DType
    uint128x4: v.DType
    uint128x8: v.DType
    uint128x16: v.DType

T: _T
Tx: _T_tile
SwizzleMode: v.SwizzleMode
def Axis(name: Any) -> v.Axis:
    """The axis of a layout that has this name."""
ComposeLayout = T.ComposeLayout
DataType = T.DataType
R = T.R
S = T.S
TCol: v.Axis
TLane: v.Axis
TileLayout = T.TileLayout
laneid: v.Axis
m: v.Axis
mma_shared_layout = T.mma_shared_layout
tid_in_wg: v.Axis
tile = T.tile
tirx = T
tma_shared_layout = T.mma_shared_layout
tx: v.Axis
warpid: v.Axis
wid_in_wg: v.Axis
def dict(**fields: object) -> Any:
    """A script's dict is a record too: `d.key` is `d["key"]`."""
def range(start: v.Integer, stop: v.Integer = ..., step: v.Integer = ...) -> v.Loop:
    """A script's range may end at a shape symbol."""
