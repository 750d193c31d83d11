flatir_library(ir
  PUBLIC_HEADERS
    arch.h builder.h builtins.h dtype.h dump.h equality.h launch.h layout.h module.h node.h
    operator.h script.h value.h views.h
  SOURCES
    arch.cc dtype.cc equality.cc layout.cc node.cc value.cc views.cc
    assembly/asm.cc assembly/families.cc assembly/instruction.cc assembly/opcode.cc
    build/builder.cc build/expressions.cc build/interner.cc build/launch.cc build/statements.cc
    host/guards.cc host/launch_needs.cc host/tensor_maps.cc
    operators/atomics.cc operators/checks.cc operators/conventions.cc operators/copies.cc
    operators/core.cc operators/output.cc
    operators/cuda.cc operators/elementwise.cc operators/math.cc operators/mma.cc operators/ptx.cc
    operators/registry.cc operators/snippet.cc operators/tensor_cores.cc operators/threads.cc
    operators/tile.cc operators/tile_slices.cc
    print/assembly.cc print/dump.cc print/expressions.cc print/module.cc print/spelling.cc
    print/statements.cc print/text.cc
    storage/module.cc storage/tree.cc storage/writer.cc
    verify/check.cc verify/typing.cc verify/verifier.cc
  PUBLIC flatir::support
  PRIVATE flatir::schema flatir::xxhash)

flatir_tests(ir
  SOURCES
    tests/dump_test.cc tests/frozen_test.cc tests/layout_test.cc tests/module_test.cc
    tests/printer_test.cc tests/value_test.cc tests/verifier_test.cc
  LIBRARIES flatir::schema)
