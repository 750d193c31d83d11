# The libraries that `flatir exec` gives its children, in exec/ beside the program.

add_library(flatir_images STATIC image.cc line_table.cc)
flatir_compile_options(flatir_images)
target_link_libraries(flatir_images PUBLIC flatir::sim PRIVATE flatir::cuda_headers flatir::compression)

add_custom_target(flatir_exec)

flatir_find_cuda_header(cuda_h cuda.h)
file(STRINGS ${cuda_h} version REGEX "^#define CUDA_VERSION 13")
if(NOT version)
  message(STATUS "`flatir exec` needs the headers of CUDA 13, so its libraries are left out")
  return()
endif()

set(folder ${PROJECT_BINARY_DIR}/exec)
if(SKBUILD)
  set(destination DESTINATION flatir/exec COMPONENT wheel)
else()
  set(destination DESTINATION ${CMAKE_INSTALL_LIBDIR}/flatir/exec)
endif()

# Writes `format` for each match of `pattern` in some of CUDA's headers, without repeats.
function(list_matches file pattern format)
  set(lines "")
  foreach(header IN LISTS ARGN)
    flatir_find_cuda_header(path ${header})
    file(READ ${path} text)
    string(REGEX MATCHALL "${pattern}" matches "${text}")
    list(TRANSFORM matches REPLACE "${pattern}" "${format}\n")
    list(APPEND lines ${matches})
  endforeach()
  list(REMOVE_DUPLICATES lines)
  list(JOIN lines "" text)
  file(CONFIGURE OUTPUT ${file} CONTENT "${text}" @ONLY)
endfunction()

# stand_in(<target> <file name> <status of an unserved call> <version script> <source>...)
function(stand_in target name not_supported exports)
  add_library(${target} SHARED unserved.cc ${ARGN})
  flatir_compile_options(${target})
  flatir_group_by_folder(${target})
  # It declares every function with another signature.
  set_source_files_properties(unserved.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_compile_definitions(${target} PRIVATE FLATIR_NOT_SUPPORTED=${not_supported})
  target_compile_options(${target} PRIVATE -Wno-deprecated-declarations)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${target})
  target_link_libraries(${target} PRIVATE flatir::sim flatir::cuda_headers ${CMAKE_DL_LIBS})

  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}/exports.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "${exports}" @ONLY)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${script},-Bsymbolic,--no-undefined,--as-needed,-z,nodelete)
  # The name has its version in it and no links beside it, since a wheel cannot hold links.
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${folder} INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${target} LIBRARY ${destination})
  add_dependencies(flatir_exec ${target})
endfunction()

list_matches(flatir_libcuda/functions.inc "(CUDAAPI[ \n]+|#define +cu[A-Za-z0-9]+ +[A-Z_]*\\(?)(cu[A-Za-z0-9_]+)"
             "FUNCTION(\\2)" cuda.h)
list_matches(flatir_libcuda/statuses.inc "\n +(CUDA_SUCCESS|CUDA_ERROR_[A-Z_]+) +=" "STATUS(\\1)" cuda.h)
list_matches(flatir_libcuda/per_thread.inc "__CUDA_API_(PTDS|PTSZ)\\((cu[A-Za-z0-9_]+)\\)"
             "\\1(\\2)" cuda.h)
stand_in(flatir_libcuda libcuda.so.1 801 "{ global: cu*; flatir*; local: *; };"
  cuda/arguments.cc cuda/devices.cc cuda/extensions.cc cuda/host_guard.cc cuda/kernels.cc
  cuda/launch_watch.cc cuda/lookup.cc cuda/memory.cc cuda/process.cc cuda/recorder.cc
  cuda/reporter.cc cuda/streams.cc)
target_link_libraries(flatir_libcuda PRIVATE flatir_images flatir_static_fmt flatir::xxhash)

list_matches(flatir_libcudart/functions.inc "CUDARTAPI[ \n]+(cuda[A-Za-z0-9_]+) *\\(" "FUNCTION(\\1)"
             cuda_runtime_api.h)
list_matches(flatir_libcudart/statuses.inc "\n[ ,]+(cudaSuccess|cudaError[A-Za-z]+) +=" "STATUS(\\1)"
             driver_types.h)
list_matches(flatir_libcudart/per_thread.inc "__CUDART_API_(PTDS|PTSZ)\\((cuda[A-Za-z0-9_]+)\\)"
             "\\1(\\2)" cuda_runtime_api.h)
stand_in(flatir_libcudart libcudart.so.13 801 "libcudart.so.13 { global: cuda*; __cuda*; local: *; };"
  cudart/devices.cc cudart/kernels.cc cudart/memory.cc cudart/streams.cc)
target_link_libraries(flatir_libcudart PRIVATE flatir_libcuda)

# It has a name of its own, so the real cuBLAS still loads for the libraries that link to its
# internals. A toolkit has these headers, and so does a wheel's build.
flatir_find_cuda_header(cublas_h cublasLt.h)
if(cublas_h)
  list_matches(flatir_libcublas/functions.inc "cublasStatus_t +CUBLASWINAPI[ \n]+(cublas[A-Za-z0-9_]+)"
               "FUNCTION(\\1)" cublas_api.h cublasLt.h)
  stand_in(flatir_libcublas libflatir_cublas.so 15 "{ global: cublas*; local: *; };" cublas.cc)
  target_link_libraries(flatir_libcublas PRIVATE flatir_libcuda)
endif()

file(MAKE_DIRECTORY ${folder})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/python ${folder}/python SYMBOLIC)
install(DIRECTORY python ${destination} FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
