# Defines flatir::cuda_headers and flatir::nvrtc, from the CUDA toolkit or else from NVIDIA's PyPI
# packages. Neither needs a driver. -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON picks the packages.
#
# FLATIR_NVRTC_LIBRARY and FLATIR_CUDA_HEADERS say where flatir looks for them when it runs.

set(FLATIR_CUDA_DOWNLOAD_DIR ${PROJECT_BINARY_DIR}/cuda CACHE PATH
    "Where NVRTC and the CUDA headers go when there is no toolkit")

function(flatir_download_cuda folder)
  set(packages nvidia-cuda-nvrtc==13.0.88 nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88)
  string(SHA1 version "${packages}")
  set(stamp ${folder}/installed-${version})
  if(EXISTS ${stamp})
    return()
  endif()
  list(JOIN packages " " names)
  message(STATUS "No CUDA toolkit 12.8 or newer: installing ${names} into ${folder}")
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND ${Python3_EXECUTABLE} -m pip install --quiet --disable-pip-version-check --upgrade
            --no-deps --only-binary :all: --target ${folder} ${packages}
    RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "pip could not install ${names}. Set CUDAToolkit_ROOT to use a toolkit.")
  endif()
  file(TOUCH ${stamp})
endfunction()

add_library(flatir::cuda_headers INTERFACE IMPORTED)
add_library(flatir::nvrtc INTERFACE IMPORTED)
target_link_libraries(flatir::nvrtc INTERFACE flatir::cuda_headers)

set(FLATIR_CUDA_HEADERS
  "$<JOIN:$<TARGET_PROPERTY:flatir::cuda_headers,INTERFACE_INCLUDE_DIRECTORIES>,:>")

# 12.8 is the first release that knows sm_100a.
find_package(CUDAToolkit 12.8 QUIET)
if(SKBUILD)
  # pip has put the packages into a temporary folder, which the wheel must never load from.
  find_path(cuda_root include/nvrtc.h PATHS ${CMAKE_PREFIX_PATH} PATH_SUFFIXES nvidia/cu13
            NO_DEFAULT_PATH NO_CACHE REQUIRED)
  target_include_directories(flatir::cuda_headers INTERFACE ${cuda_root}/include)
  set(FLATIR_NVRTC_LIBRARY libnvrtc.so.13)
  set(FLATIR_CUDA_HEADERS /usr/local/cuda/include)
elseif(CUDAToolkit_FOUND AND TARGET CUDA::nvrtc)
  message(STATUS "Using CUDA toolkit ${CUDAToolkit_VERSION}")
  target_include_directories(flatir::cuda_headers INTERFACE ${CUDAToolkit_INCLUDE_DIRS})
  string(REGEX REPLACE "\\.so$" ".so.${CUDAToolkit_VERSION_MAJOR}" FLATIR_NVRTC_LIBRARY ${CUDA_nvrtc_LIBRARY})
  # By path, since CUDA::nvrtc would link the driver too.
  target_link_libraries(flatir::nvrtc INTERFACE ${CUDA_nvrtc_LIBRARY})
else()
  flatir_download_cuda(${FLATIR_CUDA_DOWNLOAD_DIR})
  set(cuda_root ${FLATIR_CUDA_DOWNLOAD_DIR}/nvidia/cu13)
  target_include_directories(flatir::cuda_headers INTERFACE ${cuda_root}/include)
  set(FLATIR_NVRTC_LIBRARY ${cuda_root}/lib/libnvrtc.so.13)
  set(FLATIR_DOWNLOADED_BUILTINS ${cuda_root}/lib/libnvrtc-builtins.so.13.0)
  # NVRTC opens its built-ins by name, and finds them here only if they are loaded already.
  target_link_libraries(flatir::nvrtc INTERFACE ${FLATIR_NVRTC_LIBRARY}
    -Wl,--push-state,--no-as-needed,${FLATIR_DOWNLOADED_BUILTINS},--pop-state)
endif()

# Sets `out` to the path of one of those headers, or to a false value.
function(flatir_find_cuda_header out name)
  get_target_property(folders flatir::cuda_headers INTERFACE_INCLUDE_DIRECTORIES)
  find_file(flatir_header ${name} PATHS ${folders} NO_DEFAULT_PATH NO_CACHE)
  set(${out} ${flatir_header} PARENT_SCOPE)
endfunction()
