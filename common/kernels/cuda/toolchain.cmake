# Enables the CUDA language. CMake wants that done in the top folder.

if(NOT CMAKE_CUDA_COMPILER)
  # Looks in CUDAToolkit_ROOT, on PATH and in /usr/local/cuda.
  find_package(CUDAToolkit 13 REQUIRED)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
# One compiler for all host code, so that there is one C++ library to link.
if(NOT CMAKE_CUDA_HOST_COMPILER)
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
endif()
# Machine code for Ampere, Ada and Hopper, and PTX for what comes after them.
if(NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES "80-real;90" CACHE STRING "The GPUs to compile for")
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_EXTENSIONS OFF)
# It loads the driver on first use, so programs also start where there is none.
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13)
  message(FATAL_ERROR "lockstep needs CUDA 13, and ${CMAKE_CUDA_COMPILER} is older")
endif()
