import importlib.util
import os
import runpy

import pytest
from harness import BIN, ROOT

PACKAGE = ROOT / "client" / "python"
# The environment of Keras 2 has no compiler of protos, so ./dev makes the stubs for it. That of
# ./dev check-wheel has none either.
if importlib.util.find_spec("grpc_tools"):
    runpy.run_path(str(PACKAGE / "generate_stubs.py"), run_name="__main__")
os.environ.update(KERAS_BACKEND="jax", JAX_PLATFORMS="cpu")
# On such small models, optimizing takes far longer than it saves.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")


@pytest.fixture(scope="session", autouse=True)
def programs_on_path(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(BIN), prepend=os.pathsep)
        patch.setenv("PYTHONPATH", str(PACKAGE / "src"), prepend=os.pathsep)
        patch.setenv("KERAS_HOME", str(tmp_path_factory.mktemp("keras")))
        yield


@pytest.fixture(scope="session")
def fit(tmp_path_factory):
    """Trains on one local cluster for the whole session."""
    import lockstep

    state = tmp_path_factory.mktemp("state")

    def start(*arguments, **keys):
        return lockstep.fit(*arguments, **{"state": state, "progress": False, "threads": 1} | keys)

    start.state = state
    return start
