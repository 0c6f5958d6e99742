lockstep_library(lockstep_coordinator_core
  SOURCES agreement.cc carry_out.cc checkpointer.cc core.cc execution.cc
          execution_generations.cc placement.cc run_commands.cc run_table.cc run_view.cc shares.cc
          sum_route.cc
          worker_table.cc
  LINKS lockstep_job lockstep_protocol)

lockstep_library(lockstep_coordinator_daemon
  SOURCES daemon.cc runs_service.cc store.cc transfers.cc workers_service.cc
  LINKS lockstep_coordinator_core lockstep_rpc gRPC::grpc++_reflection RocksDB::rocksdb-shared)

lockstep_program(lockstep-coordinator lockstep_coordinator_daemon)
