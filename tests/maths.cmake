# The tests of common/kernels and common/nn need no gRPC, Protobuf or Arrow.
add_library(lockstep_maths_tests OBJECT
  kernels/extra_kernels_test.cc
  kernels/formulas_test.cc
  kernels/kernels_test.cc
  kernels/lanes_test.cc
  kernels/reference_device.cc
  kernels/same_bits.cc
  kernels/test_devices.cc
  kernels/thread_pool_test.cc
  nn/gradient_test.cc
  nn/layer_values_test.cc
  nn/metrics_test.cc
  nn/optimizer_test.cc
  nn/workloads.cc
  nn/workloads_test.cc)
target_link_libraries(lockstep_maths_tests PUBLIC common_nn Eigen3::Eigen GTest::gmock)
target_precompile_headers(lockstep_maths_tests PRIVATE <gmock/gmock.h> <absl/status/statusor.h>)
target_compile_options(lockstep_maths_tests PRIVATE -O1)

add_executable(maths_test kernels/devices_test.cc)
target_link_libraries(maths_test PRIVATE lockstep_maths_tests GTest::gmock_main)
add_test(NAME maths COMMAND maths_test)

if(LOCKSTEP_CUDA)
  set_property(SOURCE kernels/devices_test.cc APPEND PROPERTY COMPILE_DEFINITIONS LOCKSTEP_CUDA)

  # The same tests on a GPU, more at its sizes, and its benchmarks.
  add_executable(gpu_check
    bench/gpu_tiles.cc
    bench/step_rates.cc
    kernels/gpu_check.cc
    kernels/gpu_device_test.cc
    kernels/gpu_kernels_test.cc
    nn/gpu_training_test.cc)
  target_link_libraries(gpu_check PRIVATE lockstep_maths_tests lockstep_cuda)
  target_compile_options(gpu_check PRIVATE -O1)
  # tools/gpu.sh puts the libraries there. An RPATH also serves their own needs.
  set_target_properties(gpu_check PROPERTIES BUILD_RPATH "$ORIGIN/lib")
  target_link_options(gpu_check PRIVATE LINKER:--disable-new-dtags)
  add_test(NAME gpu COMMAND gpu_check test)
endif()
