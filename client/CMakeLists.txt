# Reports, tables and progress bars.
lockstep_folder(display USES common/formats LINKS absl::crc32c)

# Calls a coordinator's Runs service.
lockstep_folder(remote USES common/rpc common/protocol common/data/storage)

# Finds the coordinator of a state folder, or starts a cluster for it.
lockstep_folder(local USES client/remote)

# Submits a job, and follows its run to the model.
lockstep_folder(runs USES common/plan common/interop/huggingface client/display client/local)

# Feeds files through a model, for `predict` and `evaluate`.
lockstep_folder(scoring USES common/data/scan common/predict HOT)

# The commands of `lockstep`, each with its flags. The subfolders only group
# them: they compile as one unit, so that CLI11's header is parsed once.
lockstep_folder(commands USES common/interop/onnx client/runs client/scoring)

lockstep_program(lockstep client_commands)
