"""Names and classifies the state of a run, as the coordinator reports it."""

from lockstep._proto import client_pb2


def state_of(run: client_pb2.Run) -> str:
    """The word that users see, such as "running"."""
    return str(client_pb2.RunState.Name(run.state)).removeprefix("RUN_STATE_").lower()


def has_ended(run: client_pb2.Run) -> bool:
    return state_of(run) in ("succeeded", "failed", "cancelled")


def is_active(run: client_pb2.Run) -> bool:
    """Whether the run trains, or will as soon as it can."""
    return not has_ended(run) and state_of(run) != "paused"
