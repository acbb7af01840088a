"""The stock hooks mlflow and wandb, against a real MLflow server on loopback and in W&B's offline mode."""

import http.server
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

import pytest
from support import curve, hook_file, pause_at, sets, ssl_run

from sslrun._native_tree import ROOT


@pytest.fixture(autouse=True)
def no_telemetry(workspace, monkeypatch):
    for name, value in {"MLFLOW_DISABLE_TELEMETRY": "true", "WANDB_ERROR_REPORTING": "false"}.items():
        monkeypatch.setenv(name, value)
    for name in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(Path.cwd() / "wandb-home"))


@pytest.fixture
def refusing_server():
    """It takes no key."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.end_headers()

        do_POST = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def mlflow_server():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = ["server", f"--port={port}", "--workers=1", "--backend-store-uri=sqlite:///mlflow.db"]
    variables = {**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with subprocess.Popen([sys.executable, "-m", "mlflow", *words], env=variables, start_new_session=True) as server:
        try:
            while True:
                assert server.poll() is None
                try:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health").close()
                    break
                except OSError:
                    time.sleep(0.2)
            yield f"http://127.0.0.1:{port}", server.pid
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def test_mlflow_has_one_run_over_a_resume_and_an_outage_ends_none(mlflow_server):
    import mlflow

    uri, group = mlflow_server
    flags = ["tiny.yaml", "--plugins", "mlflow,report", *sets(f"plugins.mlflow.uri={uri}")]
    ssl_run(*flags, *pause_at(3), "--out", "out", status=75)
    ssl_run(*flags, *pause_at(3), "--out", "out", "--ranks", 2, "--no-rehearsal")
    client = mlflow.MlflowClient(uri)
    (run,) = client.search_runs([client.get_experiment_by_name("ssl-run").experiment_id])
    assert (run.info.status, run.info.run_name, run.data.params["train.epochs"]) == ("FINISHED", "out", "2")
    history = sorted((each.step, each.value) for each in client.get_metric_history(run.info.run_id, "loss"))
    assert history == list(enumerate(curve("out"), 1))
    assert {"report.html", "config.yaml", "summary.json"} <= {
        each.path for each in client.list_artifacts(run.info.run_id)
    }

    body = f"def on_step(self, run):\n    if run.step == 2:\n        os.killpg({group}, 9)"
    flags += ["--plugins", hook_file(body, top="import os\n"), *sets("plugins.mlflow.patience=2")]
    output = ssl_run(*flags, "--out", "outage", "--no-rehearsal")
    assert "not all was sent" in output and "finished after 8 steps" in output


def test_mlflow_refuses_a_wrong_key_and_keeps_it_secret(refusing_server):
    flags = ["--plugins", "mlflow", *sets(f"plugins.mlflow.uri=http://me:hush@{refusing_server}")]
    output = ssl_run("tiny.yaml", *flags, "--no-rehearsal", status=2)
    assert "the server cannot be used" in output and "401" in output and "nothing was trained" in output
    assert not any("hush" in text for text in [output, *(file.read_text() for file in Path("runs/tiny").glob("*.*"))])


def records_of(folder):
    from wandb.proto.wandb_internal_pb2 import Record

    (file,) = Path(folder).glob("*.wandb")
    data, at, record = file.read_bytes(), 7, b""
    # LevelDB's log: blocks of 32 KiB, in which a part of a record follows its checksum, its length and its kind.
    while at + 7 <= len(data):
        if -at % 32768 < 7:
            at += -at % 32768
        size, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        record += data[at + 7 : at + 7 + size]
        at += 7 + size
        if kind in (1, 4):
            yield Record.FromString(record)
            record = b""


def test_wandb_has_one_id_over_a_resume_and_nothing_of_the_rehearsal():
    flags = [
        "tiny.yaml",
        "--plugins",
        "wandb,report",
        *pause_at(3),
        "--out",
        "out",
        *sets("plugins.wandb.mode=offline"),
    ]
    assert "warning" not in ssl_run(*flags, status=75).replace("warning: data", "")
    ssl_run(*flags, "--no-rehearsal")
    folders = sorted(Path("out/wandb").glob("offline-run-*"))
    records = [record for folder in folders for record in records_of(folder)]
    runs = [record.run for record in records if record.HasField("run")]
    assert {run.run_id for run in runs} == {json.loads(Path("out/summary.json").read_text())["id"]}
    assert '"2"' in [each.value_json for each in runs[0].config.update if each.key == "train.epochs"]
    items = [item for record in records for item in record.history.item]
    assert [float(item.value_json) for item in items if [item.key, *item.nested_key][-1] == "loss"] == curve("out")
    assert (folders[-1] / "files/report.html").exists()


def test_wandb_refuses_a_wrong_key(refusing_server):
    variables = {"WANDB_BASE_URL": f"http://{refusing_server}", "WANDB_API_KEY": "0" * 40}
    output = ssl_run("tiny.yaml", "--plugins", "wandb", "--no-rehearsal", status=2, variables=variables)
    assert "the server cannot be used" in output and "nothing was trained" in output


@pytest.mark.parametrize("name", ["mlflow", "wandb"])
def test_each_passes_validate(name):
    assert ssl_run("validate", ROOT / f"lib/sslrun/plugins/{name}.py").endswith("passed\n")
