# What the coordinator knows: the runs in its journal, and the attached workers.
lockstep_folder(state USES common/protocol common/job common/tensors)

# Which workers each run gets, and how many lanes each of them holds.
lockstep_folder(scheduling USES coordinator/state)

# One live run: its generations, its steps and its checkpoints.
lockstep_folder(run USES coordinator/scheduling)

# Takes events and returns effects. Nothing up to here does any I/O.
lockstep_folder(core USES coordinator/run)

# The state folder: the journal in RocksDB, and the files beside it.
lockstep_folder(store USES common/rpc coordinator/state LINKS RocksDB::rocksdb-shared)

# The daemon: threads, gRPC services and the dashboard.
lockstep_folder(server
  USES common/web coordinator/core coordinator/store
  LINKS gRPC::grpc++_reflection)

# The dashboard's files become string literals.
file(GLOB assets CONFIGURE_DEPENDS dashboard/*.html dashboard/*.css dashboard/*.js dashboard/*.svg)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
set(entries "")
foreach(asset ${assets})
  cmake_path(GET asset FILENAME name)
  file(READ ${asset} text)
  string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(CONFIGURE OUTPUT dashboard_files.cc @ONLY CONTENT [[
#include <map>
#include <string_view>
namespace lockstep::coordinator {
const std::map<std::string_view, std::string_view>& DashboardFiles() {
  static const std::map<std::string_view, std::string_view> files = {@entries@};
  return files;
}
}
]])
target_sources(coordinator_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/dashboard_files.cc)

lockstep_program(lockstep-coordinator coordinator_server)
