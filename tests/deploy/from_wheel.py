"""What `./dev check-wheel` runs. It installs Spark and Ray anew, so CI leaves it out."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

from harness import BIN, ROOT
from outside_tools import attempt, run, tool

PACKAGES = ["deltalake", "jax", "keras", "mlflow", "pandas", "pillow", "polars", "pyspark"]
PACKAGES += ["pytest", "pytest-timeout", "pytest-xdist", "ray[data]", "scikit-learn"]
TESTS = [
    "cli/files/test_delta.py",
    "cli/files/test_formats.py",
    "cluster/data/test_s3_stores.py",
    "cluster/failures/test_mirror.py",
    "python/test_in_process.py",
    "python/test_mirrored_runs.py",
    "python/test_sklearn.py",
    "python/test_transform.py",
    "python/with_mlflow",
    "python/with_ray",
    "python/with_spark",
]


def pinned(package):
    versions = (ROOT / "tools" / "environments" / "python.yml").read_text()
    version = re.search(rf"- {re.escape(package)}=+(\S+)", versions)[1]
    return f"{package}=={version}"


def test_the_wheel_does_it_all_without_the_checkout(package, folder):
    run(sys.executable, "-m", "venv", "clean")
    python = folder / "clean" / "bin" / "python"
    run(python, "-m", "pip", "install", "--no-compile", package.wheel, *map(pinned, PACKAGES))
    # The tests look for Java, OpenSSL and SeaweedFS beside their Python.
    for name in ("lib/jvm", "bin/openssl", "bin/weed"):
        Path("clean", name).symlink_to(Path(sys.prefix, name))
    for name in ("tests", "docs"):
        shutil.copytree(ROOT / name, Path("outside", name))
    shutil.copy(ROOT / "pyproject.toml", "outside")

    cache = (BIN.parent / "CMakeCache.txt").read_text()
    cmake = Path(re.search(r"^CMAKE_COMMAND:\w+=(.*)", cache, re.MULTILINE)[1])
    script = 'for _ in 1 2 3; do mount -t tmpfs none "$1" || exit 99; shift; done; exec "$@"'
    hidden = [tool("unshare"), "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    hidden += [cmake.parents[1], package.folder.parent, ROOT]
    (programs,) = folder.glob("clean/lib/*/site-packages/lockstep/_programs/bin")
    variables = os.environ | {
        "LOCKSTEP_TEST_BIN": str(programs),
        "PATH": f"{python.parent}:/usr/bin:/bin",
    }
    tests = [f"tests/{name}" for name in TESTS]
    # PyTorch is left out, since its wheel would bring gigabytes for CUDA.
    options = ["--numprocesses=2", "--dist=loadfile", "-k", "not pytorch"]
    command = [python, "-m", "pytest", *options, *tests]
    print(run(*hidden, *command, cwd="outside", env=variables, timeout=None))


SAVE_WITH_THE_WHEEL = """
import json, pathlib, sys, lockstep.mlflow

model = lockstep.fit("sold.yaml").result()
lockstep.mlflow.save_model(model, "sold", probabilities=True, wheel=sys.argv[1])
rows = [{"size": 54, "age": None, "shop": "north"}, {"size": 90, "age": 3, "shop": "south"}]
pathlib.Path("expected.json").write_text(json.dumps(model.predict_table(rows, True).to_pylist()))
pathlib.Path("rows.json").write_text(json.dumps({"inputs": rows}))
"""


def test_mlflow_makes_an_environment_from_the_wheel_in_a_model(package, folder):
    run(sys.executable, "-m", "venv", "clean")
    python = folder / "clean" / "bin" / "python"
    run(python, "-m", "pip", "install", "--no-compile", package.wheel, pinned("mlflow"), "uv")
    variables = os.environ | {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "PATH": f"{python.parent}:{Path(sys.executable).parent}:/usr/bin:/bin",
    }
    run(python, "-c", SAVE_WITH_THE_WHEEL, package.wheel, env=variables)
    command = [python, "-m", "mlflow", "models", "predict", "--env-manager", "uv", "-m", "sold"]
    done = attempt(*command, "-i", "rows.json", "-o", "scores.json", env=variables, timeout=None)
    assert done.returncode == 0 and "+ lockstep-trainer==" in done.stderr, done.stderr
    scores, expected = (json.loads(Path(f"{n}.json").read_text()) for n in ("scores", "expected"))
    assert scores["predictions"] == expected
