# Every folder declares its library and its tests through these functions.

include(GNUInstallDirs)
include(GoogleTest)

function(flatir_compile_options target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  target_compile_definitions(${target} PRIVATE FLATIR_SHORT_MACROS)
  # Contraction would fuse a * b + c on the host, and results must match the GPU bit for bit.
  # Without -fno-semantic-interposition, GCC inlines no function of position-independent code.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Werror=switch -Wno-missing-field-initializers -ffp-contract=off
    -fno-semantic-interposition
    $<$<BOOL:${FLATIR_WERROR}>:-Werror>)
endfunction()

# Makes this folder's headers reachable as <flatir/folder/...> by whoever links the target. Each
# folder has a root of its own, so it cannot include what it does not link.
function(flatir_include_root target folder)
  set(root ${PROJECT_BINARY_DIR}/include/${folder})
  file(MAKE_DIRECTORY ${root}/flatir)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/flatir/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${root}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endfunction()

# With FLATIR_UNITY, the sources of each subfolder are compiled as one. They use the same
# headers and templates, which is where most of the compiler's time goes.
function(flatir_group_by_folder target)
  if(NOT FLATIR_UNITY)
    return()
  endif()
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH subfolder)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${target}_${subfolder})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # In so large a file, GCC's budget for inlining runs out before it reaches the views' accessors.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=200>)
endfunction()

# flatir_library(<folder> [PUBLIC_HEADERS ...] [DETAIL_HEADERS ...] SOURCES ...
#                [PUBLIC <library>...] [PRIVATE <library>...])
#
# Only the listed headers are installed. Users may include the public ones, which
# docs/architecture.md lists too. A detail header is installed because a public one includes it.
function(flatir_library folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PUBLIC_HEADERS;DETAIL_HEADERS;SOURCES;PUBLIC;PRIVATE")
  add_library(flatir_${folder} STATIC ${arg_SOURCES})
  add_library(flatir::${folder} ALIAS flatir_${folder})
  flatir_compile_options(flatir_${folder})
  flatir_group_by_folder(flatir_${folder})
  flatir_include_root(flatir_${folder} ${folder})
  target_link_libraries(flatir_${folder} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})

  set_target_properties(flatir_${folder} PROPERTIES EXPORT_NAME ${folder})
  install(TARGETS flatir_${folder} EXPORT flatirTargets)
  foreach(header IN LISTS arg_PUBLIC_HEADERS arg_DETAIL_HEADERS)
    cmake_path(GET header PARENT_PATH subfolder)
    install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/flatir/${folder}/${subfolder})
  endforeach()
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
  # GCC refuses a header that was precompiled with -fPIC in a program that CMake gives -fPIE.
  target_compile_options(${folder}_tests PRIVATE -fPIC)
  target_precompile_headers(${folder}_tests REUSE_FROM flatir_testing)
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
