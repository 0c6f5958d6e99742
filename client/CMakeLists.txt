# Reports, tables and progress bars.
lockstep_folder(display USES common/formats LINKS absl::crc32c)

# Calls a coordinator's Runs service.
lockstep_folder(remote USES common/rpc common/protocol common/data/storage common/data/spec)

# Finds the coordinator of a state folder, or starts a cluster for it.
lockstep_folder(local USES client/remote)

# Submits a job, and follows its run to the model.
lockstep_folder(runs
  USES common/plan common/interop/huggingface common/interop/delta client/display client/local)

# Feeds files through a model, for `predict` and `evaluate`.
lockstep_folder(scoring USES common/data/scan common/predict common/interop/delta HOT)

# Predicts from rows in memory, for liblockstep.
lockstep_folder(library USES client/scoring HOT)

# The commands of `lockstep`, each with its flags. The subfolders only group
# them: they compile as one unit, so that CLI11's header is parsed once.
lockstep_folder(commands USES common/interop/mlflow common/interop/onnx client/runs client/scoring)

lockstep_program(lockstep client_commands)

# liblockstep is c_api.cc, and exports nothing else.
add_library(liblockstep SHARED c_api.cc)
target_link_libraries(liblockstep PRIVATE client_library)
target_include_directories(liblockstep INTERFACE $<INSTALL_INTERFACE:include>)
# It may install a signal handler, and so cannot be unloaded.
target_link_options(liblockstep PRIVATE LINKER:--as-needed LINKER:--no-undefined LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/library/exports.map)
set_target_properties(liblockstep PROPERTIES OUTPUT_NAME lockstep EXPORT_NAME lockstep SOVERSION 1)

# Python looks for it in lib/, beside the programs' folder. In a conda environment, that copy gets
# libraries of its own, so that it loads beside any pyarrow.
set(library_copy ${PROJECT_BINARY_DIR}/lib/liblockstep.so.1)
set(script ${PROJECT_SOURCE_DIR}/tools/private_libraries.sh)
cmake_path(SET environment NORMALIZE ${CMAKE_CXX_COMPILER}/../..)
if(EXISTS ${environment}/conda-meta AND EXISTS ${environment}/bin/patchelf)
  set(make_private COMMAND ${script} ${environment} ${PROJECT_BINARY_DIR}/lib/lockstep ${library_copy}.new)
endif()
add_custom_command(OUTPUT ${library_copy}
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:liblockstep> ${library_copy}.new
  ${make_private}
  COMMAND ${CMAKE_COMMAND} -E rename ${library_copy}.new ${library_copy}
  DEPENDS liblockstep ${script}
  VERBATIM)
add_custom_target(library ALL DEPENDS ${library_copy})
add_dependencies(programs library)
