"""Inputs and references for the kernels of tirx-kernels. Each family's module adds its cases."""

from . import attention, deepgemm, gemms, norms, quantisers, recurrences, sparse_attention, top_k
from .run import CASES

__all__ = [
    "CASES",
    "attention",
    "deepgemm",
    "gemms",
    "norms",
    "quantisers",
    "recurrences",
    "sparse_attention",
    "top_k",
]
