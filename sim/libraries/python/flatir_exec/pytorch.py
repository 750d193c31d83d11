"""PyTorch. Its own CUDA kernels come without PTX, so each is replaced by the operator's CPU kernel,
which works on the simulator's memory in place.

They are replaced in the dispatcher, and so for every thread, for autograd and for printing.
"""

# The linters run without PyTorch installed.
# mypy: disable-error-code="import-not-found,unused-ignore"

import functools
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_map

from . import driver

# Their CUDA forms launch nothing. Nor do those of views.
NATIVE = {
    "_local_scalar_dense",
    "_resize_output_",
    "_efficientzerotensor",
    "_fused_sdp_choice",
    "empty",
    "empty_strided",
    "is_set_to",
    "record_stream",
    "resize_",
    "set_",
}
# They have no CUDA form in the dispatcher, but choose one for themselves.
COMPOSITE = {"convolution", "convolution_backward", "copy_"}
# Their tensors may be on different devices.
MIXED = {"copy_", "index", "_index_put_impl_", "_foreach_copy_"}
# A card sums these in float32, and rounds once.
PRODUCTS = {"mm", "addmm", "bmm", "baddbmm"}
# The CPU lacks them, or their mixed precision, so PyTorch's definitions in Python stand in.
DECOMPOSED = {
    "_fused_rms_norm_backward",
    "_log_softmax",
    "_log_softmax_backward_data",
    "_softmax",
    "_softmax_backward_data",
}
WAITING = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


def on_cpu(tensor: torch.Tensor, storages: dict[int, Any] | None = None) -> torch.Tensor:
    """The same elements, as a CPU tensor. It takes its storage from `storages` or adds it there,
    so that PyTorch sees which tensors overlap."""
    storage = tensor.untyped_storage()
    host = driver.host_pointer(storage.data_ptr())
    alias = torch.empty(0, dtype=tensor.dtype, device="cpu")
    if host == 0 and tensor.numel() != 0:
        raise RuntimeError("a CUDA tensor's memory has been freed, or was never the device's")
    if tensor.numel() == 0:
        return alias.resize_(tensor.shape)
    bytes_ = torch._C._construct_storage_from_data_pointer(host, alias.device, storage.nbytes())
    if storages is not None:
        bytes_ = storages.setdefault(host, bytes_)
    alias.set_(bytes_, tensor.storage_offset(), tensor.shape, tensor.stride())
    torch._C._set_conj(alias, tensor.is_conj())
    torch._C._set_neg(alias, tensor.is_neg())
    return alias


def on_device(tensor: torch.Tensor) -> torch.Tensor:
    copy = torch.empty_like(tensor, device="cuda")
    on_cpu(copy).copy_(tensor)
    return copy


def cpu_generator(generator: torch.Generator | None) -> torch.Generator:
    """One that follows from a CUDA generator's state, which moves on."""
    generator = generator or torch.cuda.default_generators[0]
    offset = generator.get_offset()
    generator.set_offset(offset + 4)
    return torch.Generator().manual_seed(hash((generator.initial_seed(), offset)))


def dense_range(tensor: torch.Tensor, writes: bool) -> Iterator[tuple[int, int, bool]]:
    """Nothing for a tensor with gaps, where another stream may be at work."""
    axes = zip(tensor.shape, tensor.stride(), strict=True)
    span = 1 + sum((size - 1) * stride for size, stride in axes)
    if 0 < span <= tensor.numel():
        yield tensor.data_ptr(), span * tensor.element_size(), writes


class Call:
    """One call of an operator, with its CUDA tensors replaced by CPU ones."""

    def __init__(self, op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self.op = self.callee = op
        self.name: str = op.overloadpacket.__name__
        # Each tensor that was given, what stands for it, and whether it is written.
        self.tensors: list[tuple[torch.Tensor, torch.Tensor, bool]] = []
        self.storages: dict[int, Any] = {}
        # Its schema does not say that it updates the running statistics.
        self.trains = self.name == "native_batch_norm" and arguments[5]
        formals = {formal.name: formal for formal in op._schema.arguments}
        self.arguments = [self.lower(*it) for it in zip(formals.values(), arguments, strict=False)]
        self.keywords = {name: self.lower(formals[name], it) for name, it in keywords.items()}
        if "generator" in list(formals)[len(arguments) :] and "generator" not in keywords:
            self.keywords["generator"] = cpu_generator(None)

    def lower(self, formal: Any, value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [self.lower(formal, item) for item in value]
        if isinstance(value, torch.Generator) and value.device.type == "cuda":
            return cpu_generator(value)
        if isinstance(value, torch.device):
            return torch.device("cpu")
        if not isinstance(value, torch.Tensor):
            # A number that stood for a tensor is a number again, which suits another overload.
            if isinstance(formal.type, torch.TensorType):
                self.callee = self.op.overloadpacket
            return value
        if not value.is_cuda and value.dim() != 0 and self.name not in MIXED:
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"cuda:0 and {value.device}, in {self.op}"
            )
        # The card reaches pinned memory too.
        is_reached = value.is_cuda or driver.host_pointer(value.untyped_storage().data_ptr()) != 0
        alias = on_cpu(value, self.storages) if is_reached else value
        # The operator may resize its `out`, which the simulator's memory does not allow.
        if formal.is_out:
            alias = alias.clone()
        writes = formal.alias_info is not None and formal.alias_info.is_write
        writes |= self.trains and formal.name.startswith("running_")
        self.tensors.append((value, alias, writes))
        return alias

    def lift(self, result: Any) -> Any:
        if not isinstance(result, torch.Tensor):
            return result
        for given, alias, writes in self.tensors:
            if alias is result and writes:
                return given
        self.tensors.append((on_device(result), result, True))
        return self.tensors[-1][0]

    def holds_the_host(self) -> bool:
        """Whether the host needs its values, for the result or for the result's shape."""
        if self.name == "index":
            return any(it is not None and it.dtype == torch.bool for it in self.arguments[1])
        return not WAITING.isdisjoint(self.op.tags) and self.keywords.get("output_size") is None

    def compute(self) -> Any:
        if self.name in DECOMPOSED and self.op is self.op.overloadpacket.default:
            # Most programs never need it, so they do not pay for the import.
            from torch._decomp import decomposition_table

            return decomposition_table[self.op](*self.arguments, **self.keywords)
        dtype = self.tensors[0][1].dtype if self.tensors else None
        widens = (
            self.name in PRODUCTS
            and dtype in (torch.float16, torch.bfloat16)
            and all(alias.dtype == dtype and not writes for _, alias, writes in self.tensors)
            and self.op is self.op.overloadpacket.default
        )
        if not widens:
            return self.callee(*self.arguments, **self.keywords)
        return self.op(*(it.float() for it in self.arguments), **self.keywords).to(dtype)

    def perform(self) -> Any:
        result = self.compute()
        for given, alias, writes in self.tensors:
            is_copy = given.is_cuda and alias.data_ptr() != driver.host_pointer(given.data_ptr())
            if writes and (is_copy or alias.shape != given.shape):
                on_cpu(given if alias.shape == given.shape else given.resize_(alias.shape)).copy_(
                    alias
                )
        result = tree_map(self.lift, result)
        ranges = [it for given, _, writes in self.tensors for it in dense_range(given, writes)]
        stream = torch._C._cuda_getCurrentRawStream(0)
        driver.queue_work(f"PyTorch's `{self.name}`", stream, ranges)
        if self.holds_the_host():
            driver.synchronize(stream)
        return result


@functools.cache
def operator(name: str) -> Any:
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def run_on_cpu(name: str, /, *arguments: Any, **keywords: Any) -> Any:
    # The CPU's kernel runs where the card's would: below autograd, autocast and every mode.
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        try:
            return Call(operator(name), arguments, keywords).perform()
        except NotImplementedError as missing:
            raise NotImplementedError(
                f"`flatir exec` runs PyTorch's operators on the CPU, where aten::{name} fails: "
                + str(missing).partition(". ")[0]
            ) from None


def copy(target: torch.Tensor, source: torch.Tensor, non_blocking: bool = False) -> torch.Tensor:
    """A copy to or from the host is done by the driver, which knows when the host has to wait."""
    if not isinstance(source, torch.Tensor) or target.is_cuda == source.is_cuda:
        return run_on_cpu("copy_", target, source)
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():

        def is_flat(tensor: torch.Tensor) -> bool:
            return tensor.is_contiguous() and not (tensor.is_conj() or tensor.is_neg())

        plain = source.dtype == target.dtype and source.shape == target.shape
        stream = torch._C._cuda_getCurrentRawStream(0)
        if plain and is_flat(source) and is_flat(target):
            driver.copy(target.data_ptr(), source.data_ptr(), target.nbytes, stream)
        else:
            run_on_cpu("copy_", target, source)
        if not non_blocking:
            driver.synchronize(stream)
    return target


def replaced_operators() -> Iterator[str]:
    for qualified in torch._C._dispatch_get_all_op_names():
        namespace, _, name = qualified.partition("::")
        packet = name.partition(".")[0]
        if namespace != "aten" or packet in NATIVE:
            continue
        if packet in COMPOSITE or torch._C._dispatch_has_kernel_for_dispatch_key(qualified, "CUDA"):
            results = torch._C._get_schema(f"aten::{packet}", name.partition(".")[2]).returns
            if all(it.alias_info is None or it.alias_info.is_write for it in results):
                yield name


def adapt(_: object) -> None:
    if torch.version.cuda is None:
        return
    # It is kept, because its kernels go when it does.
    torch._flatir_kernels = library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name in list(replaced_operators()):
            kernel = copy if name == "copy_" else functools.partial(run_on_cpu, name)
            library.impl(name, kernel, "CUDA")

    # These choose operators that only a card has.
    torch.backends.cudnn.enabled = False
    torch.backends.cuda.enable_flash_sdp(False)
    torch.backends.cuda.enable_mem_efficient_sdp(False)
    torch.backends.cuda.enable_cudnn_sdp(False)
    # The allocator that is switched off would not have waited, and a wait could hide a race.
    driver.free_without_waiting()
