# What users of flatir 0.1 wrote, which install_test.sh builds against today's install. custom_pass.cc
# and project/ are that release's examples, byte for byte. If one stops working, mend flatir.
cmake_minimum_required(VERSION 3.22)
project(released LANGUAGES CXX)

find_package(flatir REQUIRED)
find_package(GTest REQUIRED)
enable_testing()

add_subdirectory(project)

add_executable(custom_pass custom_pass.cc)
target_link_libraries(custom_pass PRIVATE flatir::engine)
add_test(NAME custom_pass COMMAND custom_pass)
set_tests_properties(custom_pass PROPERTIES
  PASS_REGULAR_EXPRESSION "= maximum\\(X\\[i\\], 0.0f\\);\n}\n0.0 2.0")

add_library(headers OBJECT headers.cc)
target_link_libraries(headers PRIVATE flatir::golden GTest::gmock)

add_library(parse OBJECT parse.cc)
target_link_libraries(parse PRIVATE flatir::ir)
foreach(target support schema ir passes codegen runtime sim engine golden cli)
  add_executable(link_${target} $<TARGET_OBJECTS:parse>)
  target_link_libraries(link_${target} PRIVATE flatir::${target} flatir::ir)
endforeach()
add_test(NAME parse COMMAND link_ir)
