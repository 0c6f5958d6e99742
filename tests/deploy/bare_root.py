"""A file system with glibc and nothing else: no checkout, no conda, no shell, no users."""

import re
import shlex
import shutil
import tempfile
from pathlib import Path

from harness import S3_SETTINGS
from outside_tools import SYSTEM_PATH, run, tool

GLIBC = ["libm.so.6", "libdl.so.2", "librt.so.1", "libpthread.so.0", "libresolv.so.2"]
# All that a program there inherits.
ENVIRONMENT = {"PATH": SYSTEM_PATH, **S3_SETTINGS}


def glibc_files():
    files = [Path(path) for path in re.findall(r"(/\S+) \(", run(tool("ldd"), tool("true")))]
    (libc,) = [file for file in files if file.name == "libc.so.6"]
    return files + [libc.with_name(name) for name in GLIBC]


class BareRoot:
    """Read-only but for what is mounted as writable."""

    def __init__(self, network):
        self.folder = Path(tempfile.mkdtemp(prefix="root-", dir=network.folder))
        self.mounts = []
        for file in glibc_files():
            shutil.copy(file, self.place_for(file))
        self.mount(network.hosts_file, "/etc/hosts")
        for device in ("/dev/null", "/dev/urandom"):
            self.mount(device, device, writable=True)
        (self.folder / "proc").mkdir()

    def place_for(self, path):
        place = self.folder / Path(path).relative_to("/")
        place.parent.mkdir(parents=True, exist_ok=True)
        return place

    def mount(self, source, path, writable=False):
        place = self.place_for(path)
        place.mkdir(exist_ok=True) if Path(source).is_dir() else place.touch()
        self.mounts.append([Path(source).absolute(), place, writable])

    def mount_empty(self, path):
        """Returns where the writable folder is outside."""
        source = Path(tempfile.mkdtemp(prefix="volume-", dir=self.folder.parent))
        self.mount(source, path, writable=True)
        return source

    def command(self, *words, user=65532, folder="/"):
        """For a machine of the network. Runs as process 1, without any capability."""
        unshare = tool("unshare")
        steps = [["mount", "--bind", self.folder, self.folder]]
        for source, place, writable in self.mounts:
            steps.append(["mount", "--bind", *([] if writable else ["--read-only"]), source, place])
        steps.append(["mount", "--types=proc", "proc", self.folder / "proc"])
        steps.append(["mount", "--options=remount,bind,ro", self.folder])
        identity = [f"--map-user={user}", f"--map-group={user}"]
        steps.append(
            ["exec", unshare, *identity, f"--root={self.folder}", f"--wd={folder}", *words]
        )
        script = " && ".join(shlex.join(map(str, step)) for step in steps)
        return [unshare, "--mount", "--pid", "--kill-child", "sh", "-c", script]
