cmake_minimum_required(VERSION 3.30)
project(lockstep VERSION 0.1.0 LANGUAGES CXX)

option(BUILD_TESTING "Build the tests" ON)
option(LOCKSTEP_UNITY "Compile each folder as one unit, which is much faster from cold" ON)
option(LOCKSTEP_MATHS_ONLY "Build only the folders up to common/nn, without gRPC or Arrow" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Most code runs once for a command or a run, and compiles faster at -O1. The
# folders that are marked HOT, and the kernels, ask for more.
set(CMAKE_CXX_FLAGS_RELEASE -O1)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The same objects go into the programs and into liblockstep.so, which exports only its C API.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

option(LOCKSTEP_CUDA "Build the CUDA back end (docs/gpu.md)" OFF)
if(LOCKSTEP_CUDA)
  include(common/kernels/cuda/toolchain.cmake)
endif()

find_package(absl CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
find_package(glog CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(Threads REQUIRED)

# What every target is compiled with.
add_library(lockstep_options INTERFACE)
target_include_directories(lockstep_options INTERFACE ${PROJECT_SOURCE_DIR})
# The prebuilt gRPC and Abseil link only with NDEBUG, in debug builds too.
target_compile_definitions(lockstep_options INTERFACE NDEBUG)
# A fused a * b + c rounds differently, so the compiler must never choose it.
target_compile_options(lockstep_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-math-errno>"
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-Wno-sign-compare;-Wno-dangling-else>")
target_link_libraries(lockstep_options INTERFACE
  absl::status absl::status_macros absl::statusor absl::strings absl::str_format
  absl::flat_hash_map absl::time glog::glog Threads::Threads)

# Eigen, with the same order of operations on every CPU. All its users must agree on these macros.
add_library(lockstep_eigen INTERFACE)
target_link_libraries(lockstep_eigen INTERFACE Eigen3::Eigen)
target_compile_definitions(lockstep_eigen INTERFACE EIGEN_DONT_VECTORIZE EIGEN_SCALAR_MADD_USE_FMA=0)

# The headers that are precompiled.
set(shared_headers
  <algorithm> <filesystem> <map> <mutex> <set> <thread> <variant>
  <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h>
  <absl/status/status_macros.h> <absl/status/statusor.h> <absl/strings/str_format.h>
  <absl/strings/str_join.h> <absl/strings/str_split.h> <glog/logging.h>
  <proto/job.pb.h> <proto/plan.pb.h> <proto/scan.pb.h> <proto/model.pb.h>)

include(cmake/folders.cmake)

if(NOT LOCKSTEP_MATHS_ONLY)
  foreach(package Protobuf gRPC Arrow Parquet RocksDB yaml-cpp CLI11 nlohmann_json libjpeg-turbo
                  libzip ONNX prometheus-cpp aws-crt-cpp aws-cpp-sdk-core aws-cpp-sdk-s3)
    find_package(${package} CONFIG REQUIRED)
  endforeach()
  find_package(CURL REQUIRED)
  find_package(ICU REQUIRED COMPONENTS uc i18n)
  find_package(PNG REQUIRED)
  find_package(OpenSSL REQUIRED)
  # Its CMake package would link a second, lite copy of Protobuf.
  find_library(SENTENCEPIECE_LIBRARY sentencepiece REQUIRED)
  include(cmake/cli11.cmake)
  add_subdirectory(proto)
endif()

add_subdirectory(common)

if(NOT LOCKSTEP_MATHS_ONLY)
  add_custom_target(programs)
  add_subdirectory(coordinator)
  add_subdirectory(worker)
  add_subdirectory(client)
  include(deploy/install.cmake)
endif()

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
