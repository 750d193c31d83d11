"""Tests as a user would write them for a card. Expected values come from NumPy, or from the CPU."""

import math
import threading

import numpy as np
import pytest
import torch
import triton
from kernels import add, add_total, matmul


def test_triton_adds_into_a_slice():
    x, y = np.random.default_rng(0).standard_normal((2, 1000), np.float32)
    out = torch.zeros(1004, device="cuda")
    add[(4,)](torch.tensor(x, device="cuda"), torch.from_numpy(y).cuda(), out[4:], 1000, BLOCK=256)
    np.testing.assert_array_equal(out.cpu().numpy(), np.concatenate([np.zeros(4), x + y]))


@pytest.mark.parametrize("count", [1, 8, 32])
def test_a_tensor_smaller_than_the_block_is_updated_in_place(count):
    numbers = range(1, count + 1)
    x = torch.tensor(numbers, dtype=torch.float32, device="cuda")
    add_total[(1,)](x, count)
    assert x.tolist() == [it + sum(numbers) for it in numbers]


def test_autotuning_takes_the_first_configuration_that_fits():
    a, b = np.random.default_rng(0).integers(-4, 5, (2, 128, 128))
    c = torch.empty(128, 128, device="cuda")
    halves = [torch.tensor(it, dtype=torch.float16, device="cuda") for it in (a, b)]
    matmul[lambda meta: (128 // meta["BLOCK"],) * 2](*halves, c, 128)
    np.testing.assert_array_equal(c.cpu().numpy(), a @ b)
    assert matmul.best_config.kwargs == {"BLOCK": 64, "DEPTH": 32}


def test_no_time_is_measured():
    calls = []
    assert triton.testing.do_bench(lambda: calls.append(1)) == math.inf
    assert calls == [1]


def test_training_matches_the_cpu():
    def train(device):
        torch.manual_seed(0)
        layers = [torch.nn.Conv2d(1, 2, 3), torch.nn.BatchNorm2d(2), torch.nn.GELU()]
        model = torch.nn.Sequential(*layers, torch.nn.Flatten(), torch.nn.Linear(32, 3)).to(device)
        optimiser = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
        x, labels = torch.randn(4, 1, 6, 6).to(device), torch.tensor([0, 2, 1, 0], device=device)
        for _ in range(3):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(x), labels).backward()
            optimiser.step()
        return model.cpu().state_dict()

    torch.testing.assert_close(train("cuda"), train("cpu"))


def gradient(function, x):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(function(x)[:, 0].sum(), x)[0]


@pytest.mark.parametrize(
    "compute",
    [
        lambda x: x.t()[1:, ::2].mul_(2),
        lambda x: torch.add(x, x[0], alpha=3, out=x.new_empty(0)),
        lambda x: torch.max(x, 1, out=(x.new_empty(4), x.new_empty(4, dtype=torch.long))).indices,
        lambda x: x[x > 0],
        lambda x: x[torch.tensor([3, 0])],
        lambda x: torch.cat([x, x.flip(0)]).sort(0).values,
        lambda x: torch.complex(x, x).conj().to(torch.complex128),
        lambda x: x.to(torch.float8_e4m3fn).float(),
        lambda x: torch.nn.functional.scaled_dot_product_attention(*[x[None, None]] * 3),
        lambda x: torch.arange(5, device=x.device) + torch.tensor(2),
        lambda x: (x.int() & 1) << 2,
        lambda x: x[:0].sum(0),
        lambda x: x.half().softmax(1, dtype=torch.float32),
        lambda x: gradient(lambda y: y.log_softmax(1, dtype=torch.float32), x.half()),
        lambda x: gradient(lambda y: torch.rms_norm(y, [4], x[0]), x),
        lambda x: x.new_zeros(3, 4).index_put_((x.new_ones(2).long(),), x[:2], accumulate=True),
    ],
)
def test_operators_match_the_cpu(compute):
    x = torch.linspace(-2, 3, 16).reshape(4, 4)
    found = compute(x.cuda())
    assert found.is_cuda
    torch.testing.assert_close(found.cpu(), compute(x))


def test_the_seed_of_the_card_repeats_its_numbers():
    draws = []
    for _ in range(2):
        torch.cuda.manual_seed(3)
        draws += [torch.randn(8, device="cuda").tolist(), torch.randn(8, device="cuda").tolist()]
    assert draws[0] == draws[2] != draws[1] == draws[3]


def test_other_threads_and_printing_work():
    texts = []
    thread = threading.Thread(target=lambda: texts.append(str(torch.ones(2, device="cuda") + 1)))
    thread.start()
    thread.join()
    assert texts == ["tensor([2., 2.], device='cuda:0')"]


def test_mixing_devices_is_refused_as_on_a_card():
    with pytest.raises(RuntimeError, match="same device"):
        torch.ones(2, device="cuda") + torch.ones(2)


def test_streams_that_wait():
    x = torch.ones(256, device="cuda")
    out, side = torch.empty_like(x), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        add[(1,)](x, x, out, 256, BLOCK=256)
    torch.cuda.current_stream().wait_stream(side)
    pinned = torch.empty(256, pin_memory=True).copy_(out, non_blocking=True)
    torch.cuda.synchronize()
    assert pinned.sum().item() == 512


@pytest.mark.parametrize("waits", [torch.nonzero, lambda x: x[x > 0], lambda x: x.equal(x)])
def test_operators_that_hold_the_host(waits):
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.ones(8, device="cuda")
        waits(x)
    assert x.sum().item() == 8


def test_copies_that_convert_follow_each_other():
    pinned = torch.empty(4, dtype=torch.float64, pin_memory=True)
    for value in (1.0, 2.0):
        pinned.copy_(torch.full((4,), value, device="cuda"), non_blocking=True)
    torch.cuda.synchronize()
    assert pinned.tolist() == [2] * 4


def test_an_overlapping_copy_is_refused():
    x = torch.zeros(8, device="cuda")
    with pytest.raises(RuntimeError, match="single memory location"):
        x[1:].copy_(x[:-1])
