import fcntl
import os
import subprocess

import pytest
from rig import BUILD, GPU, Rig, gpu_mebibytes


def pytest_collection_modifyitems(items):
    if GPU == "cuda" and not gpu_mebibytes():
        for item in items:
            item.add_marker(pytest.mark.skip(reason="nvidia-smi lists no GPU"))


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Gives the library of a hook's source, which is compiled once for all of pytest's workers."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent

    def compile_hook(source):
        library = folder / f"{source.stem}.so"
        with library.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not library.exists():
                flags = ["-std=c++20", "-shared", "-fPIC", "-fvisibility=hidden", f"-I{BUILD}/include"]
                subprocess.run(["c++", *flags, source, "-o", library, "-ldl"], check=True)
        return str(library)

    return compile_hook
