"""Exports a script as C, compiles that, and calls it through ctypes."""

import ctypes
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

FLATIR = Path(os.environ["FLATIR"])
CUDA_HEADERS = Path(shutil.which("nvcc") or "nvcc").resolve().parents[1] / "include"
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O2"]
C_TYPES = {
    "CUdeviceptr": ctypes.c_uint64,
    "bool": ctypes.c_bool,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
} | {
    f"{name}_t": getattr(ctypes, f"c_{name}")
    for bits in (8, 16, 32, 64)
    for name in (f"int{bits}", f"uint{bits}")
}


class Refused(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


class Exported:
    """Each attribute is a function of the header. A result is returned, and the stream is NULL."""

    def __init__(self, script, *options, c_options=()):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            if isinstance(script, str):
                (folder / "script.py").write_text(script)
                script = folder / "script.py"
            source, library = folder / "made.c", folder / "made.so"
            subprocess.run(
                [FLATIR, "build", script, *options, "--emit=c", "-o", source], check=True
            )
            subprocess.run(
                ["cc", *STRICT, *c_options, "-isystem", CUDA_HEADERS, "-shared", "-fPIC", source]
                + ["-o", library, "-lm", FLATIR.parent / "exec" / "libcuda.so.1", "-Wl,-z,defs"],
                check=True,
            )
            self.header = (folder / "made.h").read_text()
            self.library = ctypes.CDLL(library)
        self.library.made_error.restype = ctypes.c_char_p

    def __getattr__(self, name):
        declared = re.search(rf"^int {name}\((.*)\);", self.header, re.MULTILINE)[1].split(", ")
        types = [it.rpartition(" ")[0] for it in declared]
        function = self.library[name]
        function.argtypes = [C_TYPES.get(it, ctypes.c_void_p) for it in types]

        def call(*arguments):
            result = C_TYPES[types[-2][:-1]]() if len(arguments) + 2 == len(types) else None
            given = [it.address if isinstance(it, OnGpu) else it for it in arguments]
            status = function(*given, *([] if result is None else [ctypes.byref(result)]), None)
            message = self.library.made_error().decode()
            assert (status == 0) == (message == "")
            if status != 0:
                raise Refused(status, message)
            return None if result is None else result.value

        return call


def cuda(name, *arguments):
    assert ctypes.CDLL("libcuda.so.1")[name](*arguments) == 0, name


def enter_context():
    context = ctypes.c_void_p()
    cuda("cuInit", 0)
    cuda("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    cuda("cuCtxSetCurrent", context)


class OnGpu:
    def __init__(self, array):
        self.like = np.ascontiguousarray(array)
        self.pointer = ctypes.c_uint64()
        self.size = ctypes.c_size_t(self.like.nbytes)
        cuda("cuMemAlloc_v2", ctypes.byref(self.pointer), self.size)
        cuda("cuMemcpyHtoD_v2", self.pointer, self.like.ctypes, self.size)
        self.address = self.pointer.value

    def read(self):
        array = np.empty_like(self.like)
        cuda("cuMemcpyDtoH_v2", array.ctypes, self.pointer, self.size)
        return array
