find_package(GTest CONFIG REQUIRED)

# No test goes into a shared library, and a precompiled header serves only one kind of code.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)

include(maths.cmake)
if(LOCKSTEP_MATHS_ONLY)
  return()
endif()

# What the C++ tests share. The pytest suites run the programs instead.
add_library(test_support small_jobs.cc)
target_link_libraries(test_support PUBLIC common_job GTest::gmock_main)
target_compile_options(test_support PUBLIC -O0)
target_precompile_headers(test_support PRIVATE <gmock/gmock.h> ${shared_headers})

# The files in tests/FOLDER become the program FOLDER_test.
function(lockstep_test folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(${folder}_test ${sources})
  lockstep_one_unit(${folder}_test)
  target_link_libraries(${folder}_test PRIVATE test_support ${ARGN})
  target_precompile_headers(${folder}_test REUSE_FROM test_support)
  add_test(NAME ${folder} COMMAND ${folder}_test)
endfunction()

lockstep_test(os common_files common_os)
lockstep_test(rpc common_rpc common_protocol)
lockstep_test(data common_data_scan common_data_loader)
lockstep_test(job)
lockstep_test(model common_plan lockstep_eigen test_devices)
lockstep_test(coordinator coordinator_daemon)
lockstep_test(worker worker_core worker_net common_plan)
lockstep_test(simulation coordinator_core worker_driver test_devices)
lockstep_test(client client_display)

# It cannot link test_support, since Protobuf takes one copy of lockstep's messages in a process.
add_executable(library_test library/many_threads_test.cc)
target_link_libraries(library_test PRIVATE
  lockstep_options liblockstep Parquet::parquet_shared GTest::gmock_main)
target_compile_definitions(library_test PRIVATE
  LOCKSTEP_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples/v1")
target_compile_options(library_test PRIVATE -O0)
add_test(NAME library COMMAND library_test)

# The threaded code that ThreadSanitizer can check, beside the kernels' pool. It links no gRPC.
lockstep_test(threads common_os)
target_sources(threads_test PRIVATE ../worker/daemon/work_watch.cc)

# Only ./dev bench builds it.
find_package(benchmark CONFIG)
if(benchmark_FOUND)
  add_executable(kernel_bench EXCLUDE_FROM_ALL bench/fma_peak.cc bench/kernel_bench.cc)
  target_link_libraries(kernel_bench PRIVATE common_kernels common_os hwy::hwy
    benchmark::benchmark_main)
  target_compile_definitions(kernel_bench PRIVATE
    $<TARGET_PROPERTY:common_kernels,COMPILE_DEFINITIONS>)
  target_compile_options(kernel_bench PRIVATE -O2)
endif()
