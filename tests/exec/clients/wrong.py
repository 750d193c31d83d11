"""Tests whose own assertions hold. All but the last have a fault that the checker must find."""

import torch
from kernels import add, last_wins, unmasked


def test_past_the_end():
    unmasked[(1,)](torch.empty(100, device="cuda"), BLOCK=128)


def test_race():
    total = torch.zeros(4, device="cuda")
    last_wins[(2,)](torch.tensor([1.0, 2.0], device="cuda"), total)
    assert total[3].item() in (1, 2)


def test_stream_is_not_awaited():
    x = torch.ones(256, device="cuda")
    out = torch.empty_like(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        add[(1,)](x, x, out, 256, BLOCK=256)
    assert out.sum().item() == 512


def test_copy_is_not_awaited():
    pinned = torch.empty(256, pin_memory=True)
    pinned.copy_(torch.ones(256, device="cuda"), non_blocking=True)
    assert pinned[0].item() == 1


def test_conversion_is_not_awaited():
    assert torch.ones(4, device="cuda").to("cpu", torch.float64, non_blocking=True)[0].item() == 1


def test_statistics_are_not_awaited():
    norm, x = torch.nn.BatchNorm1d(2).cuda(), torch.ones(4, 2, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        norm(x)
    assert norm.running_mean.sum().item() > 0


def test_innocent():
    assert torch.ones(3, device="cuda").sum().item() == 3
