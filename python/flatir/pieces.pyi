# `./x reference` generates this file from the rows of the operators and the built-ins.
# fmt: off
# ruff: noqa
# mypy: ignore-errors
"""Layouts of fragments, pipelines and tile schedulers, for kernel scripts."""

from typing import Any

def mma_fragments(M: Any, N: Any, K: Any, warps: Any = (1, 1), transpose_A: Any = False, transpose_B: Any = False, dtype: Any = 'float16') -> Any:
    """The layouts of D, A and B for Tx.gemm on inputs of `dtype`. A grid of warps shares out
    D."""

def wgmma_fragment(M: Any, N: Any, dtype: Any = 'float16') -> Any:
    """The layout of C for Tx.wg.gemm_async on inputs of `dtype`."""

def wgmma_a_fragment(M: Any, K: Any, dtype: Any = 'float16') -> Any:
    """The layout of an A in registers for Tx.wg.gemm_async. For 16 bits, it is that of C."""

class _PipelineState:
    stage: Any
    phase: Any
    def advance(self) -> Any:
        """Moves on to the next stage."""
    def skip(self, count: Any) -> Any:
        """Moves on by so many stages."""

def PipelineState(stages: Any, producer: Any = False) -> _PipelineState:
    """One party's place in a ring. A producer finds every stage free on its first lap."""

class _BarrierRing:
    def at(self, stage: Any, rank: Any = None) -> Any:
        """A pointer to a stage's mbarrier, in this block or in that of `rank`."""
    def init(self) -> Any:
        """Initialises every mbarrier. One thread calls it."""
    def wait(self, state: Any) -> Any:
        """Waits for the stage and phase of a PipelineState."""
    def arrive(self, stage: Any, rank: Any = None) -> Any:
        """Arrives once. In the block of `rank`, that orders only this block's shared memory."""
    def expect(self, stage: Any, bytes: Any) -> Any:
        """Arrives once, and makes the phase wait for so many bytes of copies."""

def BarrierRing(pool: Any, stages: Any, arrivals: Any = 1) -> _BarrierRing:
    """One mbarrier for each stage. A phase ends with its arrivals and the bytes expected."""

def grouped_tile(index: Any, rows: Any, columns: Any, group: Any = 8) -> Any:
    """Walks bands of `group` rows a column at a time, so that tiles in flight share
    operands."""

class _TileScheduler:
    blocks: Any
    def tiles_of(self, block: Any) -> Any:
        ...
    def item(self, tile: Any) -> Any:
        ...
    def position(self, tile: Any) -> Any:
        ...

def TileScheduler(rows: Any, columns: Any, cluster: Any = 1, group: Any = 8, max_blocks: Any = None, batch: Any = None) -> _TileScheduler:
    """Shares tiles among as many clusters as the device runs at once. Make it on the host."""

def launch_tuned(table: Any, sizes: Any, launch: Any) -> Any:
    """On the host, calls `launch` with the options that a table of `flatir bench` has for this
    dict of sizes. With no table, another kind of card or other sizes, it calls it with none."""
