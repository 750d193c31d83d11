"""Selection and sorting. Their results are exact."""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

import numpy as np

from .run import Run, case
from .values import Array, blank, exact, f32, i32


def check_selection(run: Run, scores: Array, indices: Array, values: Array) -> None:
    """The largest of each row, in any order."""
    run.wrote(indices, values)
    largest = np.argsort(scores, axis=1)[:, -indices.shape[1] :]
    run.agrees(np.sort(indices), np.sort(largest))
    run.agrees(values, exact(np.take_along_axis(scores, indices, axis=1)))


@case("filtered_topk", num_rows=2)
@case("radix_topk_single_cta", num_rows=2, length=8192)
@case("radix_topk_multi_cta", num_rows=2)
def select(run: Run) -> None:
    rows, length, k = run["num_rows length k"]
    scores, indices, values = (
        run.normal((rows, length), f32),
        blank((rows, k), i32),
        blank((rows, k), f32),
    )
    unused = [np.zeros(rows, i32) for _ in range(3)]
    run.call(
        *(scores, indices, values, np.zeros(1, i32), np.full(rows, length, i32), *unused),
        state=np.zeros(1 << 18, i32),
        aux_stride=0,
    )
    check_selection(run, scores, indices, values)


@case("fast_topk_clusters")
def select_by_clusters(run: Run) -> None:
    rows, length, k = run["batch seq_len k"]
    scores, indices, values = (
        run.normal((rows, length), f32),
        blank((rows, k), i32),
        blank((rows, k), f32),
    )
    run.call(scores, indices, values, np.zeros(1 << 20, i32))
    check_selection(run, scores, indices, values)


@case("stable_sort_topk_by_value")
def stable_sort(run: Run) -> None:
    shape = run["num_rows k"]
    # Few distinct values make ties.
    values = run.random.integers(-20, 20, shape).astype(f32)
    indices = run.random.integers(0, 1 << 20, shape).astype(i32)
    order = np.argsort(-values, axis=1, kind="stable")
    expected = [exact(np.take_along_axis(it, order, axis=1)) for it in (indices, values)]
    run.call(indices, values)
    run.wrote(indices, values)
    for found, wanted in zip((indices, values), expected, strict=True):
        run.agrees(found, wanted)
