import json
import os
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
PROGRAM = Path(os.environ["SSLRUN_BUILD"]) / "bin/ssl-run"

TINY = """\
data: {workers: 1}
method: {name: simclr, hidden_size: 16, output_size: 8}
trunk: {name: convnet, widths: [4, 4, 8, 8]}
train: {epochs: 2, batch_size: 8, precision: fp32, threads: 1}
"""


def ssl_run(*words, status=0):
    """Gives all that it printed."""
    done = subprocess.run(
        [PROGRAM, *map(str, words)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def sets(*settings):
    return [f"--set={each}" for each in settings]


def tiny_config():
    """A config that trains a very small model, and lacks only data.train."""
    Path("tiny.yaml").write_text(TINY)
    return "tiny.yaml"


def scan(path, *settings, status=0):
    done = subprocess.run(
        [PROGRAM, "data", "scan", str(path), "--json", *sets(*settings)], capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)


def curve(out, metric="loss"):
    lines = map(json.loads, Path(out, "metrics.jsonl").read_text().splitlines())
    return [line[metric] for line in lines if metric in line]
