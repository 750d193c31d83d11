# Every folder declares its library and its tests through these functions.

include(GNUInstallDirs)
include(GoogleTest)

function(flatir_compile_options target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  target_compile_definitions(${target} PRIVATE FLATIR_SHORT_MACROS)
  # Contraction would fuse a * b + c on the host, and results must match the GPU bit for bit.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
    $<$<BOOL:${FLATIR_WERROR}>:-Werror>)
endfunction()

# flatir_library(<folder> SOURCES ... [PUBLIC <library>...] [PRIVATE <library>...])
#
# The folder's headers are reachable as <flatir/folder/...> only through its own include root, so
# a folder cannot include what it does not link.
function(flatir_library folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  set(root ${PROJECT_BINARY_DIR}/include/${folder})
  file(MAKE_DIRECTORY ${root}/flatir)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/flatir/${folder} SYMBOLIC)

  add_library(flatir_${folder} STATIC ${arg_SOURCES})
  add_library(flatir::${folder} ALIAS flatir_${folder})
  flatir_compile_options(flatir_${folder})
  target_include_directories(flatir_${folder} PUBLIC
    $<BUILD_INTERFACE:${root}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(flatir_${folder} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})

  set_target_properties(flatir_${folder} PROPERTIES EXPORT_NAME ${folder})
  install(TARGETS flatir_${folder} EXPORT flatirTargets)
  install(DIRECTORY ./ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/flatir/${folder}
          FILES_MATCHING PATTERN *.h REGEX "/(tests|cases|kernels|bundle)$" EXCLUDE)
endfunction()

# flatir_tests(<folder> SOURCES ... [LIBRARIES <library>...]) builds <folder>_tests.
#
# CTest runs each test by itself, as <folder>.<suite>.<test>, and so can tell which were skipped.
function(flatir_tests folder)
  if(NOT FLATIR_TESTS)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${folder}_tests ${arg_SOURCES})
  flatir_compile_options(${folder}_tests)
  # Test bodies run once; optimising them only slows the build.
  target_compile_options(${folder}_tests PRIVATE -O0)
  target_link_libraries(${folder}_tests PRIVATE
    $<TARGET_NAME_IF_EXISTS:flatir::${folder}> ${arg_LIBRARIES} flatir::testing)
  gtest_discover_tests(${folder}_tests TEST_PREFIX ${folder}. NO_PRETTY_VALUES
    DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES ENVIRONMENT FLATIR_CACHE=${PROJECT_BINARY_DIR}/cache)
endfunction()

# flatir_program(<name> SOURCES ... LIBRARIES <library>...) builds into the top of the build folder.
function(flatir_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  flatir_compile_options(${name})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()
