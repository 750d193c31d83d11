"""Kernel scripts import this for the sake of editors, which read pieces.pyi."""

raise ImportError("a kernel script is not run as Python; read it with flatir.load()")
