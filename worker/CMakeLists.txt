# The worker's side of the protocol, without I/O.
lockstep_folder(core USES common/protocol common/plan common/train)

# The daemon: threads, streams and files.
lockstep_folder(daemon USES common/web common/encoder worker/core)

lockstep_program(lockstep-worker worker_daemon)
