cmake_minimum_required(VERSION 3.28)
project(lockstep VERSION 0.1.0 LANGUAGES CXX)

option(BUILD_TESTING "Build the tests" ON)
option(LOCKSTEP_MATHS_ONLY "Build only common/kernels and common/nn, without gRPC or Arrow" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE -O2)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(absl CONFIG REQUIRED)
find_package(glog CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(Threads REQUIRED)

# What every target is compiled with.
add_library(lockstep_base INTERFACE)
target_include_directories(lockstep_base INTERFACE ${PROJECT_SOURCE_DIR})
# The prebuilt gRPC and Abseil link only with NDEBUG, in debug builds too.
target_compile_definitions(lockstep_base INTERFACE NDEBUG)
# A fused a * b + c rounds differently, so the compiler must never choose it.
target_compile_options(lockstep_base INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-math-errno>"
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-Wno-sign-compare>")
target_link_libraries(lockstep_base INTERFACE
  absl::status absl::status_macros absl::statusor absl::strings absl::str_format
  absl::flat_hash_map absl::time glog::glog Threads::Threads)

add_subdirectory(common/kernels)
add_subdirectory(common/nn)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
