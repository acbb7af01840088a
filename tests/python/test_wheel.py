"""The wheel, installed outside the checkout. Its environment shares the torch of the tests' own."""

import os
import subprocess
import sys
from pathlib import Path

from support import CHECKOUT, write

SCRIPT = """
    import ssl, sslrun
    from sslrun.testing import MockHost

    assert "site-packages" in sslrun.__file__
    print(sslrun.load("runs/tiny").layer4.bn.num_features)
    """


def run(*words, status=0):
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_the_wheel_trains_with_python_and_native_hooks(monkeypatch):
    with monkeypatch.context() as own_cache:
        own_cache.setenv("SSLRUN_CACHE", os.environ["SSLRUN_BUILD_CACHE"])
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", CHECKOUT)
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", "venv")
    run(
        "venv/bin/python", "-m", "pip", "install", "--no-deps", *Path("dist").glob("ssl_run-*-py3-none-manylinux_*.whl")
    )
    (native,) = Path("venv").resolve().glob("lib/python3.*/site-packages/sslrun/_native")
    assert not list(native.rglob("libtorch*"))
    assert not [
        line for line in run("ldd", native / "bin/ssl-run").splitlines() if "/env-" in line or "not found" in line
    ]

    spike = CHECKOUT / "examples/python/hooks/spike.py"
    assert "finished after 8 steps" in run("venv/bin/ssl-run", "tiny.yaml", "--plugins", f"{spike},report")
    assert run("venv/bin/python", write("script.py", SCRIPT)) == "8\n"
    data = "--set=data={train: tiny-images-idx4-ubyte, test: tiny-images-idx4-ubyte}"
    quick_start = ["configs/quickstart.yaml", data, "--set=train={batch_size: 8, max_steps: 1}", "--no-rehearsal"]
    assert "knn/top1" in run("venv/bin/ssl-run", *quick_start)

    run("venv/bin/ssl-run", "new", "mine", "--lang", "c")
    run("cc", "-std=c11", "-shared", "-fPIC", f"-I{native}/include", "-o", "mine.so", "mine/mine.c", "-lm")
    assert "no problems" in run("venv/bin/ssl-run", "check", "tiny.yaml", "--plugins", "./mine.so", "--out", "other")

    (native / "torch-version").write_text("1.0")
    assert "pip install 'torch==1.0.*'" in run("venv/bin/ssl-run", "tiny.yaml", status=2)
