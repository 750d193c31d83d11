"""A cubin holds its PTX only if it was compiled with line information, so these turn that on."""

import functools
from typing import Any


def adapt_nvrtc(module: Any) -> None:
    """For the callers of NVRTC's Python bindings, such as Apache TVM."""
    compile_program = module.nvrtcCompileProgram

    @functools.wraps(compile_program)
    def with_lines(program: Any, count: int, options: Any) -> Any:
        given = list(options or [])[:count]
        if not {b"-lineinfo", b"--generate-line-info", b"-G", b"--device-debug"} & set(given):
            given.append(b"-lineinfo")
        return compile_program(program, len(given), given)

    module.nvrtcCompileProgram = with_lines


def adapt_cuda_core(module: Any) -> None:
    for options in (module.ProgramOptions, module.LinkerOptions):

        def with_lines(self: Any, finish: Any = options.__post_init__) -> None:
            self.lineinfo = self.lineinfo or not self.debug
            finish(self)

        options.__post_init__ = with_lines


def adapt_numba(module: Any) -> None:
    jit = module.jit

    @functools.wraps(jit)
    def with_lines(*arguments: Any, **keywords: Any) -> Any:
        return jit(*arguments, **keywords | {"lineinfo": not keywords.get("debug")})

    module.jit = with_lines
