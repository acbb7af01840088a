import os
import random
import struct
from pathlib import Path

import pytest

TINY = """\
data: {train: tiny-images-idx4-ubyte, workers: 0}
method: {name: simclr, hidden_size: 16, output_size: 8}
trunk: {name: convnet, widths: [4, 4, 8, 8]}
train: {epochs: 2, batch_size: 8, precision: fp32, threads: 1}
"""


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """An empty folder with tiny.yaml, which trains for 8 steps in two epochs, on 32 colour images of 32 pixels."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name == "PYTHONPATH" or name.startswith(("MLFLOW_", "WANDB_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("SSLRUN_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SSLRUN_CACHE", str(tmp_path / "cache"))
    pixels = random.Random(0).randbytes(32 * 32 * 32 * 3)
    Path("tiny-images-idx4-ubyte").write_bytes(struct.pack(">5I", 0x804, 32, 32, 32, 3) + pixels)
    Path("tiny-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, 32) + bytes(range(4)) * 8)
    Path("tiny.yaml").write_text(TINY)
