flatir_library(ir
  SOURCES
    dtype.cc value.cc node.cc views.cc layout.cc
    writer.cc tree.cc module.cc equality.cc
    verifier.cc typing.cc check.cc
    builder.cc builder_expr.cc builder_stmt.cc launch.cc
    operator.cc
    operators/core.cc operators/math.cc operators/ptx.cc operators/threads.cc operators/tile.cc
  PUBLIC flatir::support
  PRIVATE flatir::schema flatir::xxhash)

flatir_tests(ir
  SOURCES
    tests/layout_test.cc tests/module_test.cc tests/value_test.cc tests/verifier_test.cc
  LIBRARIES flatir::schema)
