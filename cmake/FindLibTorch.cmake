# Finds LibTorch's libraries, as conda-forge installs them or inside pip's torch folder.
# Torch's own package file is not used: in a CUDA wheel it demands a CUDA toolkit, even to link the CPU libraries.
#
#   LibTorch::cpu       the target
#   LibTorch::cuda      with the component CUDA; LibTorch_CUDA_INCLUDE_DIRS is for files that include CUDA's own headers
#   LibTorch_VERSION    MAJOR.MINOR
find_path(LibTorch_INCLUDE_DIR ATen/ATen.h)
find_library(LibTorch_CPU_LIBRARY torch_cpu)
find_library(LibTorch_C10_LIBRARY c10)

include(${CMAKE_CURRENT_LIST_DIR}/../sdk/cmake/sslrun-torch-version.cmake)
_sslrun_torch_version(LibTorch_VERSION "${LibTorch_INCLUDE_DIR}")

# pip puts CUDA and NCCL beside torch, but for a few of the compiler's headers, which triton or a toolkit has.
set(cuda_parts "")
if(CUDA IN_LIST LibTorch_FIND_COMPONENTS)
  file(GLOB places ${LibTorch_INCLUDE_DIR}/../../nvidia/* ${LibTorch_INCLUDE_DIR}/../../triton/backends/nvidia)
  list(APPEND places $ENV{CUDA_HOME} /usr/local/cuda)
  find_library(LibTorch_CUDA_LIBRARY torch_cuda)
  find_library(LibTorch_C10_CUDA_LIBRARY c10_cuda)
  find_library(LibTorch_CUDART_LIBRARY NAMES libcudart.so.13 libcudart.so.12 cudart NAMES_PER_DIR
    HINTS ${places} PATH_SUFFIXES lib lib64)
  find_library(LibTorch_NVRTC_LIBRARY NAMES libnvrtc.so.13 libnvrtc.so.12 nvrtc NAMES_PER_DIR
    HINTS ${places} PATH_SUFFIXES lib lib64)
  set(cuda_parts LibTorch_CUDA_LIBRARY LibTorch_C10_CUDA_LIBRARY LibTorch_CUDART_LIBRARY LibTorch_NVRTC_LIBRARY)
  foreach(header IN ITEMS cuda_runtime.h nvrtc.h nccl.h cublas_v2.h cusparse.h cusolverDn.h crt/host_config.h nv/target)
    string(MAKE_C_IDENTIFIER LibTorch_${header} folder)
    find_path(${folder} ${header} HINTS ${places} PATH_SUFFIXES include include/cccl)
    list(APPEND cuda_parts ${folder})
    list(APPEND LibTorch_CUDA_INCLUDE_DIRS ${${folder}})
  endforeach()
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibTorch
  REQUIRED_VARS LibTorch_CPU_LIBRARY LibTorch_C10_LIBRARY LibTorch_INCLUDE_DIR ${cuda_parts}
  VERSION_VAR LibTorch_VERSION
  REASON_FAILURE_MESSAGE "Add the folder that holds its include/ and lib/ to CMAKE_PREFIX_PATH, or use tools/run.")

if(LibTorch_FOUND AND NOT TARGET LibTorch::cpu)
  add_library(LibTorch::cpu INTERFACE IMPORTED GLOBAL)
  target_include_directories(LibTorch::cpu INTERFACE
    ${LibTorch_INCLUDE_DIR} ${LibTorch_INCLUDE_DIR}/torch/csrc/api/include)
  target_link_libraries(LibTorch::cpu INTERFACE ${LibTorch_CPU_LIBRARY} ${LibTorch_C10_LIBRARY})
endif()

if(LibTorch_FOUND AND cuda_parts AND NOT TARGET LibTorch::cuda)
  add_library(LibTorch::cuda INTERFACE IMPORTED GLOBAL)
  target_link_libraries(LibTorch::cuda INTERFACE
    LibTorch::cpu ${LibTorch_CUDA_LIBRARY} ${LibTorch_C10_CUDA_LIBRARY} ${LibTorch_CUDART_LIBRARY})
endif()
