"""Times flatir's attention beside PyTorch's fastest on this machine's card, both in CUDA graphs.

usage: attention_time.py FLATIR
"""

import importlib
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

SUITES = {"attention": False, "causal-attention": True}
BACKENDS = ("CUDNN_ATTENTION", "FLASH_ATTENTION", "EFFICIENT_ATTENTION")
HEAD_LENGTH = 128
HEADS_IN_SEQUENCE = 16
ROUNDS = 3
CALLS_IN_GRAPH = 4
# As long as flatir's own warm-up and rounds.
WARM_UP_SECONDS, SAMPLE_SECONDS = 0.25, 0.18


def time_flatir(flatir: str, suite: str, *sizes: str) -> dict[str, float]:
    """The microseconds of each shape, by its name."""
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "run.json"
        command = [flatir, "bench", suite, *sizes, "-o", str(saved)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        rows = json.loads(saved.read_text())["benchmarks"]
    return {row["name"]: row["microseconds"] for row in rows}


def torch_timer(backend: str, sizes: dict[str, int], causal: bool) -> Callable[[], float]:
    """What takes one sample, in microseconds. Raises RuntimeError if the backend refuses."""
    torch = importlib.import_module("torch")
    attention = importlib.import_module("torch.nn.attention")
    shape = (sizes["H"] // HEADS_IN_SEQUENCE, HEADS_IN_SEQUENCE, sizes["M"], HEAD_LENGTH)
    inputs = [torch.randn(shape, dtype=torch.float16, device="cuda") for _ in "QKV"]

    def call() -> None:
        torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=causal)

    graph = torch.cuda.CUDAGraph()
    with attention.sdpa_kernel(getattr(attention.SDPBackend, backend)):
        call()
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            for _ in range(CALLS_IN_GRAPH):
                call()

    def seconds_for_each(replays: int) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(replays):
            graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1000 / replays

    def sample(_kept_alive: object = inputs) -> float:
        estimate = seconds_for_each(1)
        seconds_for_each(1 + int(WARM_UP_SECONDS / estimate))
        return seconds_for_each(1 + int(SAMPLE_SECONDS / estimate)) / CALLS_IN_GRAPH * 1e6

    return sample


def compare(flatir: str, suite: str, shape: str) -> float:
    """Prints one shape's line, and gives the median of its rounds' ratios."""
    sizes = {name: int(value) for name, value in (pair.split("=") for pair in shape.split())}
    timers = {}
    for backend in BACKENDS:
        try:
            timers[backend] = torch_timer(backend, sizes, SUITES[suite])
        except RuntimeError as refusal:
            print(f"{backend} refuses {shape}: {refusal}", file=sys.stderr)
    fastest = min(timers, key=lambda backend: timers[backend]())
    rounds = [
        (time_flatir(flatir, suite, *shape.split())[shape], timers[fastest]())
        for _ in range(ROUNDS)
    ]
    ours, theirs = (statistics.median(side) for side in zip(*rounds, strict=True))
    ratio = statistics.median(other / own for own, other in rounds)
    print(f"{suite:17} {shape:32} {ours:9.1f} us, {fastest} {theirs:9.1f} us, ratio {ratio:.3f}")
    return ratio


def main(flatir: str) -> None:
    torch = importlib.import_module("torch")
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}")
    ratios = [
        compare(flatir, suite, shape) for suite in SUITES for shape in time_flatir(flatir, suite)
    ]
    print(f"geometric mean of the ratios: {statistics.geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
