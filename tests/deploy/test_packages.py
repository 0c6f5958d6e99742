import json
import re
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from bare_root import ENVIRONMENT, BareRoot
from harness import BIN, ROOT, assert_same_result, lockstep, predictions, unbroken, wait_for
from installed_copy import train, unpack
from outside_tools import attempt, run, tool
from tables import table

LIBRARY = "lib/liblockstep.so.1"
PROGRAMS = ["lockstep", "lockstep-coordinator", "lockstep-worker"]
# With RTLD_GLOBAL, the symbols of PyArrow's own Arrow and libstdc++ come first in the process.
FIT = """
import os, sys
sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
import pyarrow.csv, lockstep
model = lockstep.fit("sold.yaml", progress=False).result()
rows = pyarrow.csv.read_csv("sales.csv")
expected = model.predict_table("sales.csv", True)
assert model.predict_table(rows, True) == model.predict_table(rows.to_pylist(), True) == expected
print(model.digest)
"""
STORE = """
import http.server, ssl
class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_error(404)
    do_GET = do_HEAD
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("tls/coordinator/server.pem", "tls/coordinator/server.key")
server = http.server.HTTPServer(("127.0.0.1", 9000), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""


@pytest.fixture
def cmake():
    cache = (BIN.parent / "CMakeCache.txt").read_text()
    return Path(re.search(r"^CMAKE_COMMAND:\w+=(.*)", cache, re.MULTILINE)[1])


def test_the_tarball_trains_where_there_is_only_glibc(package, network):
    assert_same_result(train(unpack(package.tarball, network), network), unbroken("sold.yaml"))


def test_the_wheel_is_all_that_a_notebook_needs(package, network, folder, cmake):
    run(sys.executable, "-m", "venv", "--without-pip", "notebook")
    python = folder / "notebook" / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", package.wheel)
    script = 'for _ in 1 2 3; do mount -t tmpfs none "$1" || exit 99; shift; done; exec "$@"'
    hidden = [tool("unshare"), "--mount", "sh", "-c", script, "sh"]
    hidden = [*network.switch.enter, *hidden, cmake.parent.parent, package.folder.parent, ROOT]
    assert attempt(*hidden, cmake, "--version").returncode == 127

    # Its libraries also win over those that the notebook has on its own path.
    Path("decoys").mkdir()
    Path("decoys/libglog-lockstep.so.2").write_text("no library")
    assert (package.folder / "lib/lockstep/libglog-lockstep.so.2").exists()
    variables = ENVIRONMENT | {"LD_LIBRARY_PATH": str(folder / "decoys")}
    expected = unbroken("sold.yaml")
    assert run(*hidden, python, "-c", FIT, env=variables).strip() == expected["digest"]
    command = [python.with_name("lockstep"), "train", "sold.yaml", "--fresh", "--json"]
    assert_same_result(json.loads(run(*hidden, *command, env=variables)), expected)
    for name in PROGRAMS:
        assert name in run(*hidden, python.with_name(name), "--help", env=variables)


def test_the_c_example_builds_against_the_tarball_and_gives_the_commands_bits(package, cmake):
    example = package.folder / "share" / "lockstep" / "examples" / "c"
    settings = {
        "PREFIX_PATH": package.folder,
        "C_COMPILER": cmake.with_name("gcc"),
        "C_FLAGS": "-std=c99 -Wall -Wextra -Wpedantic -Werror",
        "MAKE_PROGRAM": cmake.with_name("ninja"),
    }
    flags = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    run(cmake, "-S", example, "-B", "example", "-G", "Ninja", *flags)
    run(cmake, "--build", "example")
    loaded = run("ldd", "example/predict")
    assert "libarrow" in loaded and not re.search("grpc|rocksdb", loaded)
    exported = run(
        cmake.with_name("gcc-nm"), "-Dj", "--defined-only", package.folder / LIBRARY
    ).split()
    assert exported and all(name.startswith("lockstep_") for name in exported)

    rows = json.dumps(table().slice(0, 50).to_pylist())
    for name, kind in {"price": np.float32, "sold": str}.items():
        lockstep("train", f"{name}.yaml")
        expected = [row["prediction"] for row in predictions(f"{name}.safetensors", "sales.csv")]
        printed = run("example/predict", f"{name}.safetensors", rows).split()
        assert list(map(kind, printed)) == list(map(kind, expected[:50]))
    for model, text, message in [
        ("sales.csv", "{}", "sales.csv"),
        ("sold.safetensors", "{", "is not JSON"),
        ("sold.safetensors", f"[{rows[1:-1]}, null]", "row 51: is no JSON object"),
    ]:
        done = attempt("example/predict", model, text)
        assert (done.returncode, done.stdout) == (1, "") and message in done.stderr


def test_the_wheels_tag_is_the_newest_glibc_that_it_asks_for(package):
    asked = set()
    with zipfile.ZipFile(package.wheel) as wheel:
        for name in wheel.namelist():
            if name.startswith("lockstep/_programs/"):
                asked |= set(map(int, re.findall(rb"\0GLIBC_2\.(\d+)", wheel.read(name))))
        record = wheel.read(wheel.namelist()[-1]).decode()
        assert [line.split(",")[0] for line in record.splitlines()] == wheel.namelist()
    assert f"-py3-none-manylinux_2_{max(asked)}_" in package.wheel.name


def test_the_package_names_no_folder_of_the_build_environment(package, cmake):
    for file in package.folder.rglob("*"):
        assert file.is_dir() or bytes(cmake.parent.parent) not in file.read_bytes(), file


def test_s3_trusts_the_authorities_of_the_machine_that_it_runs_on(package, network):
    lockstep("init-cluster", "tls", "--host", "store")
    network.switch.start("store", sys.executable, "-c", STORE)
    wait_for(lambda: network.switch.get("https://127.0.0.1:9000/up", "--insecure")[0])
    root = BareRoot(network)
    root.mount(package.folder, "/usr/local")
    root.mount_empty("/tmp")
    root.mount("tls/client/ca.pem", "/etc/ssl/certs/ca-certificates.crt")
    command = root.command("lockstep", "evaluate", "s3://bucket/model.safetensors", "sales.csv")
    variables = ENVIRONMENT | {"AWS_ENDPOINT_URL": "https://127.0.0.1:9000"}
    done = attempt(*network.switch.enter, *command, env=variables)
    assert "/bucket/model.safetensors" in (network.folder / "store.log").read_text(), done.stderr


def test_the_tarball_suits_usr_local(package):
    with tarfile.open(package.tarball) as archive:
        members = {member.name.partition("/")[2]: member for member in archive}
    for member in members.values():
        assert (member.uid, member.gid, member.mode & 0o066) == (0, 0, 0o044), member.name
    assert {name for name in members if re.fullmatch("lib/[^/]+", name)} == {
        "lib/cmake",
        "lib/liblockstep.so",
        "lib/liblockstep.so.1",
        "lib/lockstep",
        "lib/systemd",
    }
    for library in ("libarrow", "openssl", "rocksdb", "cli11", "libstdcxx", "libsystemd0"):
        assert any(name.startswith(f"share/doc/lockstep/licenses/{library}/") for name in members)


def test_cmake_installs_programs_that_train(cmake, folder):
    run(cmake, "--install", BIN.parent, "--prefix=/usr", env={"DESTDIR": str(folder / "staged")})
    prefix = folder / "staged" / "usr"
    assert sorted(program.name for program in (prefix / "bin").iterdir()) == PROGRAMS
    trained = run(prefix / "bin" / "lockstep", "train", "sold.yaml", "--json")
    assert_same_result(json.loads(trained), unbroken("sold.yaml"))
    for shell, file in {
        "bash": "bash-completion/completions/lockstep",
        "fish": "fish/vendor_completions.d/lockstep.fish",
        "zsh": "zsh/site-functions/_lockstep",
    }.items():
        assert (prefix / "share" / file).read_text() == lockstep("completion", shell).stdout


def test_the_image_and_the_manifests_have_the_programs_version(package):
    version = package.folder.name.split("-")[1]
    assert version in lockstep("--version").stdout
    shared = package.folder / "share" / "lockstep"
    assert f"newTag: {version}\n" in (shared / "kubernetes" / "kustomization.yaml").read_text()
    assert f"lockstep:{version} " in (shared / "Containerfile").read_text()


def test_a_folder_without_a_build_is_refused(folder):
    done = attempt(ROOT / "tools" / "package.sh", "--build", folder)
    assert done.returncode == 1
    assert "holds no build; run ./dev build" in done.stderr
