# Apache TVM runs bench/kernels too, so they import from it. To pyright, its names are ours.
from flatir.script import tirx as tirx
