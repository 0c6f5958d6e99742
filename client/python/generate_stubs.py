"""Compiles the client's .proto files into the package `lockstep._proto`."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
# A source distribution carries its own copy.
PROTOS = HERE / "proto" if (HERE / "proto").is_dir() else HERE.parent.parent / "proto"
NAMES = ("client", "job", "layers", "model", "plan", "rules")
SOURCES = [PROTOS / f"{name}.proto" for name in NAMES]
PACKAGE = "lockstep/_proto"


def generate(folder: Path) -> None:
    """Writes the package into `folder`. Several processes may do so at once."""
    with tempfile.TemporaryDirectory() as scratch:
        staged = Path(scratch, PACKAGE)
        staged.mkdir(parents=True)
        # A file's path names both its module and its entry in Protobuf's process-wide pool,
        # where `proto/` belongs to other libraries too.
        for source in SOURCES:
            text = source.read_bytes().replace(b'import "proto/', f'import "{PACKAGE}/'.encode())
            (staged / source.name).write_bytes(text)
        compiler = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--python_out=."]
        names = [f"{PACKAGE}/{source.name}" for source in SOURCES]
        subprocess.run([*compiler, "--pyi_out=.", *names], cwd=scratch, check=True)
        (staged / "__init__.py").touch()
        folder.mkdir(parents=True, exist_ok=True)
        for made in staged.glob("*.py*"):
            partial = folder / f".{made.name}.{os.getpid()}"
            partial.write_bytes(made.read_bytes())
            partial.replace(folder / made.name)


if __name__ == "__main__":
    generate(HERE / "src" / PACKAGE)
