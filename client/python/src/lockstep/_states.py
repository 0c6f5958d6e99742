"""The states of a run."""

from lockstep._proto import client_pb2


def state_of(run: client_pb2.Run) -> str:
    return str(client_pb2.RunState.Name(run.state)).removeprefix("RUN_STATE_").lower()


def has_ended(run: client_pb2.Run) -> bool:
    return state_of(run) in ("succeeded", "failed", "cancelled")


def is_active(run: client_pb2.Run) -> bool:
    return not has_ended(run) and state_of(run) != "paused"
