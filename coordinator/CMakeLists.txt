lockstep_library(lockstep_coordinator_core
  SOURCES core.cc execution.cc reducer.cc run_table.cc
  LINKS lockstep_job)

lockstep_library(lockstep_coordinator_daemon
  SOURCES daemon.cc runs_service.cc store.cc workers_service.cc
  LINKS lockstep_coordinator_core lockstep_rpc RocksDB::rocksdb-shared)

lockstep_program(lockstep-coordinator lockstep_coordinator_daemon)
