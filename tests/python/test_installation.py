"""The package as users get it: installed by pip, far from the checkout, without Keras."""

import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from harness import DEADLINE, ROOT, unbroken
from python_cases import run_script

USE = """
    import importlib.util, sys
    import lockstep
    assert lockstep.__file__.startswith(sys.prefix)
    assert not any(map(importlib.util.find_spec, ["keras", "pandas", "polars", "pyspark", "proto"]))
    model = lockstep.fit("sold.yaml").result()
    print(model.digest, len(model.predict("sales.csv")))
"""


def run(*command, **options):
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=DEADLINE, check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def repository(folder):
    """The checkout's files as they are now, whether or not they are committed."""
    copy = folder / "repository"
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in run(*listing, ".gitignore", "client/python", "proto", cwd=ROOT).split("\0")[:-1]:
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=0"]
    for command in (["init"], ["add", "."], [*author, "commit", "--message=Copy the package"]):
        run("git", *command, cwd=copy)
    return copy


@pytest.fixture
def clean_python(folder, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    run(sys.executable, "-m", "venv", "--without-pip", "clean")
    return folder / "clean" / "bin" / "python"


def assert_installs_and_trains(python, requirement):
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", requirement)
    assert run_script(USE, python=python)[0].split() == [unbroken("sold.yaml")["digest"], "1001"]


def test_the_wheel(repository, clean_python):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", repository / "client" / "python")
    shutil.rmtree(repository)
    (wheel,) = Path().glob("lockstep_trainer-*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as contents:
        names = [name for name in contents.namelist() if ".dist-info/" not in name]
    assert {name.partition("/")[0] for name in names} == {"lockstep"}
    assert {"lockstep/py.typed", "lockstep/_proto/job_pb2.pyi"} <= set(names)
    source = ROOT / "client" / "python" / "src"
    assert {str(path.relative_to(source)) for path in source.rglob("*.py")} <= set(names)
    assert_installs_and_trains(clean_python, wheel)


def test_a_git_url(repository, clean_python):
    url = f"git+{repository.as_uri()}#subdirectory=client/python"
    assert_installs_and_trains(clean_python, url)


def test_importing_loads_no_optional_library():
    script = """
        import sys, lockstep
        optional = {"keras", "jax", "pandas", "polars", "pyspark", "proto", "grpc"}
        print(sorted(optional & set(sys.modules)))
    """
    assert run_script(script)[0] == "[]\n"


def test_the_stubs_share_a_process_with_others_from_a_folder_called_proto():
    script = """
        import onnx, lockstep
        from google.protobuf import descriptor_pb2, descriptor_pool
        theirs = descriptor_pb2.FileDescriptorProto(name="proto/model.proto", package="other")
        print(descriptor_pool.Default().AddSerializedFile(theirs.SerializeToString()).package)
    """
    assert run_script(script)[0] == "other\n"


def test_without_the_programs_the_error_says_how_to_install_them():
    # In a new process, since this one may have loaded the library already.
    script = """
        import os, lockstep
        os.environ["PATH"] = os.getcwd()
        for call, file in ((lockstep.fit, "sold.yaml"), (lockstep.load, "sales.csv")):
            try:
                call(file)
            except lockstep.ProgramNotFoundError as error:
                print(error)
    """
    assert len(re.findall(r"`\./dev build`.*build/bin to PATH", run_script(script)[0])) == 2
