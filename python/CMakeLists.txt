execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir COMMAND_ERROR_IS_FATAL ANY
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(flatir_python NB_SUPPRESS_WARNINGS STABLE_ABI
                    core.cc module.cc program.cc turns.cc)
flatir_compile_options(flatir_python)
target_compile_definitions(flatir_python PRIVATE FLATIR_VERSION="${PROJECT_VERSION}")
target_link_libraries(flatir_python PRIVATE flatir::engine flatir_static_fmt)

# The build folder holds the whole package, so PYTHONPATH=build/release/python imports it.
set(package ${CMAKE_CURRENT_BINARY_DIR}/flatir)
set_target_properties(flatir_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/flatir CONFIGURE_DEPENDS
     flatir/*.py* flatir/py.typed flatir/pytest_plugin)
foreach(file IN LISTS files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/flatir/${file} ${package}/${file} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/flatir ${package}/flatir SYMBOLIC)
add_dependencies(flatir_python flatir)

if(SKBUILD)
  # Where pip puts NVRTC 13 and 12, for a machine that lacks the one that the build found, or whose
  # driver is too old for it.
  set_target_properties(flatir flatir_python PROPERTIES
    INSTALL_RPATH "$ORIGIN/../nvidia/cu13/lib;$ORIGIN/../nvidia/cuda_nvrtc/lib")
  install(TARGETS flatir flatir_python DESTINATION flatir COMPONENT wheel)
  include(${PROJECT_SOURCE_DIR}/cmake/Licences.cmake)
endif()

if(FLATIR_TESTS)
  add_test(NAME python COMMAND ${Python_EXECUTABLE} -B -m unittest
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/tests)
  set_tests_properties(python PROPERTIES ENVIRONMENT
    "PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR};FLATIR_CACHE=${PROJECT_BINARY_DIR}/cache")
endif()
