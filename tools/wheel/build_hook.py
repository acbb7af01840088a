"""Puts the program, its engine, the stock hooks and the SDK into the wheel, as sslrun/_native."""

import os
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Every other library in a process needs these too, and must find the newest under its usual name.
SHARED_WITH_OTHERS = ("libstdc++.", "libgcc_s.", "libz.")


def patchelf(*words: str | Path) -> str:
    return subprocess.run(["patchelf", *words], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def binaries_in(tree: Path) -> list[Path]:
    return [file for file in tree.rglob("*") if file.is_file() and file.read_bytes()[:4] == b"\x7fELF"]


def give_private_names(tree: Path) -> None:
    """As auditwheel does. Otherwise the host's OpenSSL, say, would take the place of Python's own, or the reverse."""
    runtime = tree / "lib/sslrun/runtime"
    contents = {patchelf("--print-soname", file) or file.name: file.read_bytes() for file in runtime.iterdir()}
    shutil.rmtree(runtime)  # a wheel can hold no links
    runtime.mkdir()
    renamed = {
        name: name.replace(".so", "-sslrun.so", 1) for name in contents if not name.startswith(SHARED_WITH_OTHERS)
    }
    for name, content in contents.items():
        (runtime / renamed.get(name, name)).write_bytes(content)
        if name in renamed:
            patchelf("--set-soname", renamed[name], runtime / renamed[name])
    for file in binaries_in(tree):
        if needed := [name for name in patchelf("--print-needed", file).split() if name in renamed]:
            patchelf(*(word for name in needed for word in ("--replace-needed", name, renamed[name])), file)
        if file.parent == runtime and needed and patchelf("--print-rpath", file) not in ("$ORIGIN", "$ORIGIN/."):
            patchelf("--set-rpath", "$ORIGIN", file)
    # From site-packages/sslrun/_native/lib/sslrun.
    patchelf("--set-rpath", "$ORIGIN/runtime:$ORIGIN/../../../../torch/lib", tree / "lib/sslrun/engine.so")


def platform_tag(tree: Path) -> str:
    """With the oldest glibc that all the binaries run with."""
    minors = [int(minor) for file in binaries_in(tree) for minor in re.findall(rb"\0GLIBC_2\.(\d+)", file.read_bytes())]
    return f"manylinux_2_{max(minors)}_{platform.machine()}"


class NativeTree(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError(
                "an editable install is not possible; after tools/run, put build/lib/python on PYTHONPATH"
            )
        self.scratch = tempfile.TemporaryDirectory(prefix="sslrun-wheel-")
        tree = Path(self.scratch.name)
        # The first would hide the packages of every Python that the build starts.
        variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "DESTDIR")}
        subprocess.run([Path(self.root, "tools/wheel/install-tree"), tree], check=True, env=variables)
        shutil.rmtree(tree / "lib/python")
        give_private_names(tree)
        build_data["force_include"][str(tree)] = "sslrun/_native"
        build_data.update(pure_python=False, tag=f"py3-none-{platform_tag(tree)}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
