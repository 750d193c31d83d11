flatir_library(script
  SOURCES
    read.cc
    builtins/assembly.cc builtins/expr.cc builtins/library.cc builtins/mma.cc builtins/operators.cc
    builtins/python.cc builtins/stmt.cc builtins/tensors.cc builtins/tile_operands.cc
    builtins/types.cc
    evaluate/arithmetic.cc evaluate/assign.cc evaluate/budget.cc evaluate/call.cc
    evaluate/converter.cc evaluate/definitions.cc evaluate/emitter.cc evaluate/expr.cc
    evaluate/function.cc evaluate/linker.cc evaluate/main_script.cc evaluate/object.cc
    evaluate/scopes.cc evaluate/session.cc evaluate/signature.cc evaluate/source_map.cc
    evaluate/stmt.cc
    imports/dependencies.cc imports/importer.cc imports/search.cc
    library/pieces.cc
    syntax/lexer.cc syntax/parse_expr.cc syntax/parse_stmt.cc
    tvm/intrinsics.cc tvm/names.cc tvm/prim_func.cc tvm/printout.cc tvm/ptx.cc tvm/tiles.cc
  PUBLIC flatir::ir
  PRIVATE Threads::Threads)

# <flatir/ir/script.h> declares the reader, so whoever links flatir::ir gets it.
target_link_libraries(flatir_ir PRIVATE flatir::script)

file(READ library/pieces.py pieces)
file(READ library/cuda.py cuda_helpers)
file(CONFIGURE OUTPUT pieces.inc CONTENT "R\"pieces(@pieces@@cuda_helpers@)pieces\"" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS library/pieces.py library/cuda.py)
target_include_directories(flatir_script PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

flatir_tests(script
  SOURCES
    tests/import_test.cc tests/script_errors_test.cc tests/script_test.cc tests/syntax_test.cc)

if(FLATIR_TESTS)
  flatir_program(flatir_rows
    SOURCES reference/rows.cc LIBRARIES flatir::script nlohmann_json::nlohmann_json)
  target_compile_options(flatir_rows PRIVATE -O0)
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  add_test(NAME reference COMMAND Python3::Interpreter -B
           ${CMAKE_CURRENT_SOURCE_DIR}/reference/generate.py --check ${PROJECT_BINARY_DIR})
endif()
