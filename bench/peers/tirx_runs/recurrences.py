"""Linear attention and state-space models, which carry a matrix of state from token to token."""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

from typing import Any

import numpy as np

from .run import Run, case
from .values import (
    FLOAT32_FORMULA,
    Argument,
    Array,
    bf16,
    blank,
    exact,
    f16,
    f32,
    i32,
    i64,
    offsets,
    tiled,
)

WIDTH = 128
SCALE = WIDTH**-0.5


def softplus(x: Array) -> Array:
    return np.logaddexp(x, 0)


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-exact(x)))


def unit_length(x: Array) -> Array:
    normalised: Array = exact(x) / np.sqrt((exact(x) ** 2).sum(-1, keepdims=True) + 1e-6)
    return normalised


def delta_rule(
    state: Array, q: Array, k: Array, v: Array, decay: Array, beta: Array
) -> tuple[Array, Array]:
    """The outputs and the last state. Operands are by batch, token and head; a state is V by K."""
    outputs = []
    for token in range(q.shape[1]):
        key = k[:, token, :, None, :]
        state = state * decay[:, token, :, None, :]
        surprise = (exact(v[:, token]) - (state * key).sum(-1)) * beta[:, token, :, None]
        state = state + surprise[..., None] * key
        outputs.append((state * q[:, token, :, None, :]).sum(-1) * SCALE)
    return np.stack(outputs, axis=1), state


def matches_recurrence(run: Run, output: Array, expected: Array) -> None:
    """Sums cancel, so the error of float32 is in proportion to the largest numbers."""
    run.matches(output, expected, FLOAT32_FORMULA * np.abs(expected).max())


@case("gdn_decode_bf16_ilp4", batch=2, num_heads=2, num_v_heads=4)
@case("gdn_decode_bf16_wide_vec_t1", batch=2, num_heads=2, num_v_heads=4)
@case("gdn_decode_bf16_wide_vec_mtp", batch=2, num_heads=2, num_v_heads=4)
@case("gdn_decode_fp32_mtp_warp")
def gated_delta_decode(run: Run) -> None:
    batch, heads, v_heads = run["batch num_heads num_v_heads"]
    tokens = run.settings.get("seq_len", 1)
    dtype: Any = f32 if "fp32" in run.kernel else bf16
    state = run.normal((batch, v_heads, WIDTH, WIDTH), dtype)
    q, k = (run.normal((batch, tokens, heads, WIDTH), bf16) for _ in range(2))
    v, output = (
        run.normal((batch, tokens, v_heads, WIDTH), bf16),
        blank((batch, tokens, v_heads, WIDTH), bf16),
    )
    a, b = (run.normal((batch, tokens, v_heads), bf16) for _ in range(2))
    a_log, dt_bias = run.normal(v_heads, f32, 0.2), run.normal(v_heads, f32, 0.2)
    slots = np.arange(batch, dtype=i32)
    decay = np.exp(-np.exp(exact(a_log)) * softplus(exact(a) + dt_bias))[..., None]
    queries, keys = (np.repeat(unit_length(it), v_heads // heads, axis=2) for it in (q, k))
    expected, last = delta_rule(exact(state), queries, keys, v, decay, sigmoid(b))
    run.call(
        *(state, blank(1, dtype), a_log, a, dt_bias, q, k, v, b, output, slots, slots.copy()),
        accepted_steps=np.zeros(1, i32),
        ssm_state_indices=np.zeros(1, i32),
        state_slot_stride=state[0].size,
        state_head_stride=WIDTH * WIDTH,
        q_batch_stride=q[0].size,
        k_batch_stride=k[0].size,
        v_batch_stride=v[0].size,
        batch=batch,
    )
    matches_recurrence(run, output, expected)
    matches_recurrence(run, state, last)


@case("recurrent_kda_decode_one_warp", pool_size=8)
@case("recurrent_kda_decode_grouped", pool_size=1)
def kimi_delta_decode(run: Run) -> None:
    batch, heads, floor = run["num_seqs num_heads lower_bound"]
    q, k, v, g = (run.normal((batch, 1, heads, WIDTH), bf16) for _ in range(4))
    beta, out = run.uniform((batch, 1, heads), bf16, 0.2, 0.8), blank(v.shape, bf16)
    a_log, dt_bias = run.normal((heads, 1), f32, 0.2), run.normal((heads, WIDTH), f32, 0.1)
    state, slots, starts = (
        run.normal((batch, heads, WIDTH, WIDTH), bf16),
        np.arange(batch, dtype=i32),
        offsets([1] * batch),
    )
    decay = np.exp(floor * sigmoid(np.exp(exact(a_log)) * (exact(g) + dt_bias)))
    expected, last = delta_rule(exact(state), unit_length(q), unit_length(k), v, decay, exact(beta))
    run.call(
        *(q, k, v, g, beta),
        state=state,
        out=out,
        a_log=a_log,
        dt_bias=dt_bias,
        cu_seqlens=starts,
        cu=starts,
        ssm_state_indices=slots,
        ssm_idx=slots,
        nat=np.ones(batch, i32),
        q_total=batch,
        g_stride_q=heads * WIDTH,
        state_slot_stride=state[0].size,
        scale=SCALE,
        eps=1e-6,
        lower_bound=floor,
    )
    matches_recurrence(run, out, expected)
    matches_recurrence(run, state, last)


@case("gdn_prefill_sm100", seq_lens=(150, 70))
def gated_delta_prefill(run: Run) -> None:
    heads, v_heads, lengths = run["hq hv seq_lens"]
    tokens, sms = sum(lengths), 148
    q, k = (
        run.normal((tokens, heads, WIDTH), f16),
        unit_length(run.normal((tokens, heads, WIDTH), f32)).astype(f16),
    )
    v, out = run.normal((tokens, v_heads, WIDTH), f16), blank((tokens, v_heads, WIDTH), f16)
    gate, beta = (run.uniform((tokens, v_heads), f32, 0.5, 1) for _ in range(2))
    first = run.normal((len(lengths), v_heads, WIDTH, WIDTH), f32)
    last = blank(first.shape, f32)
    maps = [tiled(it.swapaxes(0, 1), (1, 64, 64), 128) for it in (q, k)]
    maps += [
        tiled(it.reshape(tokens, heads, -1, WIDTH).transpose(1, 2, 0, 3), (1, 1, 64, 64), 128)
        for it in (v, out)
    ]
    run.call(
        *(q, k, v, gate, beta, out, offsets(lengths), first, last),
        *maps,
        run.room_for_addresses(sms * 1024),
        *(tokens, len(lengths), sms, SCALE),
    )
    run.wrote(out, last)


SMALL_MAMBA = {"batch": 2, "nheads": 8}


@case("selective_state_update_stp_simple", **SMALL_MAMBA, ngroups=2)
@case("selective_state_update_stp_vertical", **SMALL_MAMBA, ngroups=2)
@case("selective_state_update_stp_horizontal", **SMALL_MAMBA, ngroups=2)
@case("selective_state_update_mtp_simple", **SMALL_MAMBA, heads_per_group=4)
@case("selective_state_update_mtp_vertical", **SMALL_MAMBA, heads_per_group=4)
@case("selective_state_update_mtp_horizontal", **SMALL_MAMBA, heads_per_group=4)
def selective_state_update(run: Run) -> None:
    batch, heads, rows, columns = run["batch nheads dim dstate"]
    tokens, groups = run.settings.get("tokens", 1), 2
    state = run.normal((batch, heads, rows, columns), bf16)
    x, output = (
        run.normal((batch, tokens, heads, rows), bf16),
        blank((batch, tokens, heads, rows), bf16),
    )
    b, c = (run.normal((batch, tokens, groups, columns), bf16) for _ in range(2))
    dt, a = run.normal((batch, tokens, heads), f32), run.uniform(heads, f32, -2, -1)
    skip, dt_bias = run.normal(heads, f32), run.normal(heads, f32, mean=-2)

    last, expected = exact(state), np.empty(x.shape)
    for token in range(tokens):
        step = softplus(exact(dt[:, token]) + dt_bias)[..., None, None]
        into, out_of = (
            np.repeat(exact(it[:, token]), heads // groups, axis=1)[:, :, None] for it in (b, c)
        )
        last = last * np.exp(a[:, None, None] * step) + step * into * exact(x[:, token])[..., None]
        expected[:, token] = (last * out_of).sum(-1) + skip[:, None] * exact(x[:, token])

    state_box = {
        "stp_vertical": (16, columns),
        "stp_horizontal": (rows, 32),
        "mtp_horizontal": (32, columns),
    }
    box = state_box.get(run.kernel.removeprefix("selective_state_update_"), (rows, columns))
    arguments: dict[str, Argument] = {"tensor_state": tiled(state, (1, 1, *box))}
    for name, array in {"x": x, "dt": dt, "b": b, "c": c, "z": x, "out": output}.items():
        arguments[f"{name}_stride_batch"] = array[0].size
        arguments[f"{name}_stride_mtp"] = array[0, 0].size
        arguments[f"tensor_{name}"] = tiled(array, (1, tokens, 1, array.shape[-1]))
    unused = {
        "state_scale": f32,
        "z": bf16,
        "dst_indices": i64,
        "rand_seed": i64,
        "intermediate_states": bf16,
        "intermediate_indices": i64,
        "intermediate_scales": f32,
        "cu_seqlens": i32,
        "num_accepted_tokens": i64,
    }
    arguments |= {name: np.zeros(batch, dtype) for name, dtype in unused.items()}
    arguments |= {
        "state": state,
        "x": x,
        "dt": dt,
        "matrix_a": a,
        "matrix_b": b,
        "matrix_c": c,
        "d_weight": skip,
        "dt_bias": dt_bias,
        "state_indices": np.arange(batch, dtype=i64),
        "output": output,
        "state_stride_batch": state[0].size,
        "state_scale_stride_batch": 0,
        "state_indices_stride_batch": 1,
        "state_indices_stride_t": 0,
        "dst_indices_stride_batch": 0,
        "dst_indices_stride_t": 0,
        "cache_steps": tokens,
        "nheads_runtime": heads,
        "ngroups_runtime": groups,
        "dt_softplus": 1,
        "update_state": 1,
        "pad_slot_id": -1,
        "dim_tiles_runtime": rows // 4,
    }
    run.call(function=0, **arguments)
    matches_recurrence(run, output, expected)
    matches_recurrence(run, state, last)
