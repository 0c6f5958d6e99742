# The worker's side of the protocol: events go in and effects come out, without I/O.
lockstep_folder(core USES common/protocol common/plan common/train HOT)

# Carries out the core's effects and work, for the daemon and for the simulator alike.
lockstep_folder(driver USES worker/core HOT)

# The gRPC streams to the coordinator and to other workers, and the memory that it shares with those.
lockstep_folder(net USES common/rpc common/protocol HOT)

# The process: its threads, files, device, signals, log and metrics.
lockstep_folder(daemon USES common/web common/encoder worker/driver worker/net)

lockstep_program(lockstep-worker worker_daemon)
