flatir_library(support
  PUBLIC_HEADERS diagnostic.h file.h npy.h result.h
  DETAIL_HEADERS match.h progress.h
  SOURCES
    diagnostic.cc dynamic_library.cc elf.cc file.cc narrow_float.cc npy.cc shard.cc strings.cc
    subprocess.cc wire.cc
  PUBLIC fmt::fmt tl::expected
  PRIVATE ${CMAKE_DL_LIBS})
# Under nvcc, fmt 9 turns constexpr off and then fails to compile as C++20.
target_compile_definitions(flatir_support INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:FMT_USE_CONSTEXPR=1>)

# For what is installed or goes into a wheel. The linker then has no use for the shared fmt.
add_library(flatir_static_fmt OBJECT static_fmt.cc)
flatir_compile_options(flatir_static_fmt)
target_link_libraries(flatir_static_fmt PRIVATE fmt::fmt)
target_link_options(flatir_static_fmt INTERFACE LINKER:--as-needed)

if(FLATIR_TESTS)
  add_library(flatir_testing STATIC tests/testing.cc)
  add_library(flatir::testing ALIAS flatir_testing)
  flatir_compile_options(flatir_testing)
  set_property(SOURCE tests/testing.cc PROPERTY COMPILE_DEFINITIONS
    FLATIR_SOURCE_DIR="${PROJECT_SOURCE_DIR}" FLATIR_EXTERNAL_DATA="${FLATIR_EXTERNAL_DATA}")
  # Every test program reuses this precompiled header, so it has their options.
  target_compile_options(flatir_testing PRIVATE -O0)
  target_precompile_headers(flatir_testing PRIVATE tests/testing.h)
  target_link_libraries(flatir_testing PUBLIC flatir::support GTest::gmock GTest::gtest_main)
endif()

flatir_tests(support
  SOURCES
    tests/diagnostic_test.cc tests/dynamic_library_test.cc tests/file_test.cc
    tests/narrow_float_test.cc tests/npy_test.cc tests/strings_test.cc)
