find_package(Eigen3 CONFIG REQUIRED)
find_package(GTest CONFIG REQUIRED)

include(maths.cmake)
if(LOCKSTEP_MATHS_ONLY)
  return()
endif()

# What needs no daemon. The pytest suites in cli/ and cluster/ run the programs.
add_executable(parts_test
  client/progress_display_test.cc
  coordinator/core_test.cc
  coordinator/placement_test.cc
  coordinator/store_test.cc
  data/calendar_test.cc
  data/cell_test.cc
  data/exact_sum_test.cc
  data/number_statistics_test.cc
  job/job_file_test.cc
  model/architecture_test.cc
  model/classes_test.cc
  os/allowance_test.cc
  rpc/reducer_test.cc
  worker/batch_feed_test.cc
  worker/early_stopping_test.cc
  worker/numbered_rows.cc
  worker/streamed_rows_test.cc
  small_jobs.cc)
target_link_libraries(parts_test PRIVATE
  client_commands coordinator_server worker_core GTest::gmock_main)
target_precompile_headers(parts_test PRIVATE
  <gmock/gmock.h> <absl/status/statusor.h> <google/protobuf/message.h>)
target_compile_options(parts_test PRIVATE -O0)
add_test(NAME parts COMMAND parts_test)

add_executable(simulation_test
  simulation/simulated_cluster.cc
  simulation/simulation_test.cc
  simulation/all_reduce_test.cc
  simulation/tiny_jobs.cc
  small_jobs.cc)
target_link_libraries(simulation_test PRIVATE
  coordinator_core worker_core GTest::gmock_main)
target_compile_options(simulation_test PRIVATE -O1)
add_test(NAME simulation COMMAND simulation_test)

# The threaded code that ThreadSanitizer can check, beside the kernels' pool.
add_executable(threads_test os/mailbox_test.cc os/pulse_test.cc worker/work_watch_test.cc
  ../common/os/pulse.cc ../worker/daemon/work_watch.cc)
target_link_libraries(threads_test PRIVATE proto_messages GTest::gmock_main)
add_test(NAME threads COMMAND threads_test)

# Only ./dev bench builds it.
find_package(benchmark CONFIG)
if(benchmark_FOUND)
  add_executable(kernel_bench EXCLUDE_FROM_ALL bench/fma_peak.cc bench/kernel_bench.cc)
  target_link_libraries(kernel_bench PRIVATE common_nn common_os hwy::hwy
    benchmark::benchmark_main)
  target_compile_definitions(kernel_bench PRIVATE
    $<TARGET_PROPERTY:common_kernels,COMPILE_DEFINITIONS>)
endif()
