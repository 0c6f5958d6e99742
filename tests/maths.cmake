# The tests of common/kernels, common/graph and common/nn need no gRPC, Protobuf or Arrow.
add_library(test_devices STATIC devices/simulated_gpu.cc devices/test_devices.cc)
target_link_libraries(test_devices PUBLIC common_kernels GTest::gmock)

# The files in tests/FOLDER become the program FOLDER_test, and objects that gpu_check links too.
function(lockstep_maths_test folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_library(${folder}_tests OBJECT ${sources})
  lockstep_one_unit(${folder}_tests)
  target_link_libraries(${folder}_tests PUBLIC test_devices ${ARGN})
  target_compile_options(${folder}_tests PUBLIC -O1)
  add_executable(${folder}_test)
  target_link_libraries(${folder}_test PRIVATE ${folder}_tests GTest::gmock_main)
  add_test(NAME ${folder} COMMAND ${folder}_test)
endfunction()

lockstep_maths_test(kernels)
lockstep_maths_test(graph common_nn lockstep_eigen)
lockstep_maths_test(nn common_nn lockstep_eigen)

# The functions' errors, on a sample of the floats and, for ./dev ulps, on all of them.
add_library(accuracy_measure STATIC accuracy/measure.cc)
target_link_libraries(accuracy_measure PUBLIC lockstep_options)
target_compile_options(accuracy_measure PRIVATE -O2)
add_executable(accuracy_test accuracy/formulas_test.cc)
target_link_libraries(accuracy_test PRIVATE accuracy_measure GTest::gmock_main)
add_test(NAME accuracy COMMAND accuracy_test)
add_executable(ulps EXCLUDE_FROM_ALL accuracy/ulps.cc)
target_link_libraries(ulps PRIVATE accuracy_measure)

# It hides the GPUs from its process, so gpu_check must not have it.
target_sources(kernels_test PRIVATE devices/devices_test.cc)

if(LOCKSTEP_CUDA)
  set_property(SOURCE devices/devices_test.cc APPEND PROPERTY COMPILE_DEFINITIONS LOCKSTEP_CUDA)

  # The same tests on a GPU, more at its sizes, and its benchmarks.
  file(GLOB sources CONFIGURE_DEPENDS gpu/*.cc)
  add_executable(gpu_check bench/gpu_tiles.cc bench/step_rates.cc ${sources})
  lockstep_one_unit(gpu_check)
  target_link_libraries(gpu_check PRIVATE kernels_tests graph_tests nn_tests lockstep_cuda)
  add_test(NAME gpu COMMAND gpu_check test)
endif()
