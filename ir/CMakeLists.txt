flatir_library(ir
  SOURCES
    dtype.cc value.cc node.cc views.cc layout.cc
    writer.cc tree.cc module.cc equality.cc
    verifier.cc typing.cc check.cc conventions.cc tile.cc
    builder.cc builder_expr.cc builder_stmt.cc launch.cc
    operator.cc
    operators/checks.cc operators/copies.cc operators/core.cc operators/math.cc operators/ptx.cc
    operators/tensor_cores.cc operators/threads.cc operators/tile.cc
    dump.cc
    script/text.cc script/lexer.cc script/parse_expr.cc script/parse_stmt.cc script/read.cc
    script/evaluator.cc script/convert.cc script/arithmetic.cc script/evaluate_expr.cc
    script/evaluate_call.cc script/evaluate_stmt.cc script/evaluate_assign.cc
    script/evaluate_module.cc script/evaluate_pieces.cc
    script/library.cc script/builtins_python.cc script/builtins_types.cc script/builtins_expr.cc
    script/builtins_tensors.cc script/builtins_stmt.cc script/builtins_operators.cc
    script/tile_operands.cc
    script/print.cc script/print_expr.cc script/print_stmt.cc
  PUBLIC flatir::support
  PRIVATE flatir::schema flatir::xxhash Threads::Threads)

file(READ script/pieces.py pieces)
file(CONFIGURE OUTPUT pieces.inc CONTENT "R\"pieces(@pieces@)pieces\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS script/pieces.py)
set_source_files_properties(script/evaluate_pieces.cc PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

# These run once for each node. In position-independent code, GCC would not inline their functions.
set_source_files_properties(builder.cc module.cc tree.cc typing.cc verifier.cc writer.cc PROPERTIES
  COMPILE_OPTIONS -fno-semantic-interposition)

flatir_tests(ir
  SOURCES
    tests/layout_test.cc tests/module_test.cc tests/value_test.cc tests/verifier_test.cc
    tests/syntax_test.cc tests/script_test.cc tests/script_errors_test.cc tests/printer_test.cc
    tests/dump_test.cc tests/frozen_test.cc
  LIBRARIES flatir::schema)
