# The tests of common/kernels and common/nn need no gRPC, Protobuf or Arrow.
add_library(lockstep_maths_tests OBJECT
  kernels/formulas_test.cc
  kernels/kernels_test.cc
  kernels/lanes_test.cc
  kernels/reference_device.cc
  kernels/test_devices.cc
  kernels/thread_pool_test.cc
  nn/gradient_test.cc
  nn/layer_values_test.cc
  nn/metrics_test.cc
  nn/optimizer_test.cc
  nn/workloads.cc
  nn/workloads_test.cc)
target_link_libraries(lockstep_maths_tests PUBLIC lockstep_nn Eigen3::Eigen GTest::gmock)
target_precompile_headers(lockstep_maths_tests PRIVATE <gmock/gmock.h> <absl/status/statusor.h>)
target_compile_options(lockstep_maths_tests PRIVATE -O1)

add_executable(maths_test)
target_link_libraries(maths_test PRIVATE lockstep_maths_tests GTest::gmock_main)
add_test(NAME maths COMMAND maths_test)
