# What the coordinator knows: the runs in its journal, and the attached workers.
lockstep_folder(state USES common/protocol common/job common/tensors)

# Which workers each run gets, how many lanes each holds, and who adds the sums.
lockstep_folder(scheduling USES coordinator/state)

# When a checkpoint is due, its way to and from the disk, and what is inside it.
lockstep_folder(checkpoints USES coordinator/state)

# One live run: its workers, its generations and its recovery from failures.
lockstep_folder(run USES coordinator/scheduling coordinator/checkpoints HOT)

# Takes events and returns effects. Nothing up to here does any I/O.
lockstep_folder(core USES coordinator/run HOT)

# The state folder: the journal in RocksDB, and the files beside it.
lockstep_folder(store USES common/rpc coordinator/checkpoints LINKS RocksDB::rocksdb-shared)

# The copy of the runs in another folder or in a store.
lockstep_folder(mirror USES common/rpc common/data/storage coordinator/state)

# The threads that join the core to the store and to the workers' streams.
lockstep_folder(daemon USES common/web coordinator/core coordinator/store coordinator/mirror HOT)

# The gRPC services and the dashboard.
lockstep_folder(server USES coordinator/daemon LINKS gRPC::grpc++_reflection)

# The dashboard's files become string literals.
file(GLOB_RECURSE assets CONFIGURE_DEPENDS
  dashboard/*.html dashboard/*.css dashboard/*.js dashboard/*.svg)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
set(entries "")
foreach(asset ${assets})
  cmake_path(RELATIVE_PATH asset BASE_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/dashboard
    OUTPUT_VARIABLE name)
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
}  // namespace lockstep::coordinator
]])
target_sources(coordinator_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/dashboard_files.cc)

lockstep_program(lockstep-coordinator coordinator_server)
