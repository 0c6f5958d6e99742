"""Puts the Protobuf stubs into a wheel, and what they are made from into a source distribution."""

import runpy
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class StubsHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        stubs = runpy.run_path(str(Path(self.root, "generate_stubs.py")))
        self.scratch = tempfile.TemporaryDirectory()
        included = build_data["force_include"]
        if self.target_name == "sdist":
            included.update({str(path): f"proto/{path.name}" for path in stubs["SOURCES"]})
        elif version == "editable":
            stubs["generate"](Path(self.root, "src", stubs["PACKAGE"]))
        else:
            stubs["generate"](Path(self.scratch.name))
            included[self.scratch.name] = stubs["PACKAGE"]

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
