"""Logs a run to MLflow. A thread of its own talks to the server, so that a slow or absent one holds up no step."""

import os
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import sslrun

BATCH = 100  # the most parameters that the server takes at once; it takes ten times as many metrics
MOST_WAITING = 1_000_000  # metrics; in a longer outage the oldest are dropped
STATUSES = {"finished": "FINISHED", "stopped": "FINISHED", "interrupted": "KILLED", "failed": "FAILED"}


class Mlflow(sslrun.Hook, version="1.0.0", external="rehearse"):
    """Logs the config, the metrics, the images and the report to MLflow."""

    uri: sslrun.Secret = sslrun.option("", "The tracking server. By default it is MLFLOW_TRACKING_URI.")
    experiment: str = sslrun.option("ssl-run", "It is made if it is not there.")
    run_name: str = sslrun.option("", "By default the output folder's name.")
    every_seconds: float = sslrun.option(5.0, "How often what has gathered is sent.", min=0.01, max=3600)
    patience: float = sslrun.option(60.0, "The seconds that the run's end waits for the server.", min=0, max=3600)

    def __init__(self) -> None:
        self.metrics: deque[tuple[str, float, int, int]] = deque(maxlen=MOST_WAITING)
        self.uploads: deque[Callable[[], object]] = deque(maxlen=1000)
        self.sending: list[tuple[str, float, int, int]] = []
        self.has_ended = threading.Event()
        self.thread: threading.Thread | None = None
        self.run_id = ""
        self.trouble = ""  # of the last try
        self.refusal = ""
        self.has_warned = False
        self.last_step = 0

    def on_start(self, run: sslrun.Run) -> None:
        if run.rehearsal:
            return
        if not self.uri.text and not os.environ.get("MLFLOW_TRACKING_URI"):
            raise sslrun.Error("there is no server to log to; set plugins.mlflow.uri or MLFLOW_TRACKING_URI")
        # The client would retry for minutes. Here the thread does that.
        defaults = {"HTTP_REQUEST_MAX_RETRIES": "0", "HTTP_REQUEST_TIMEOUT": "20", "DISABLE_TELEMETRY": "true"}
        for name, value in {**defaults, "SUPPRESS_PRINTING_URL_TO_STDOUT": "true"}.items():
            os.environ.setdefault(f"MLFLOW_{name}", value)
        import mlflow

        self.entities = mlflow.entities
        self.client = mlflow.MlflowClient(self.uri.text or None)
        self.facts = (run.id, self.run_name or run.out_dir.name, self.host.config())
        try:
            self.connect()
        except Exception as error:
            # A resume has had its address checked, and must not be lost to an outage.
            if run.attempt == 1:
                raise sslrun.Error(
                    f"the server cannot be used: {self.cause_of(error)}; check its address and key"
                ) from None
        self.thread = threading.Thread(target=self.keep_sending, daemon=True)
        self.thread.start()

    def connect(self) -> None:
        """The tag finds the same run again after a resume, even from before the first checkpoint."""
        own_id, name, config = self.facts
        found = self.client.get_experiment_by_name(self.experiment)
        experiment = found.experiment_id if found else self.client.create_experiment(self.experiment)
        earlier = self.client.search_runs([experiment], f"tags.sslrun_id = '{own_id}'", max_results=1)
        tracked = (
            earlier[0] if earlier else self.client.create_run(experiment, tags={"sslrun_id": own_id}, run_name=name)
        )
        run_id, known = tracked.info.run_id, tracked.data.params
        self.client.update_run(run_id, status="RUNNING")
        valid = {
            "".join(c if c.isalnum() or c in "_-./ " else "_" for c in key): text[:6000] for key, text in config.items()
        }
        new = iter([self.entities.Param(key, text) for key, text in valid.items() if key not in known])
        while params := list(islice(new, BATCH)):
            self.client.log_batch(run_id, params=params)
        for key, text in valid.items():
            if known.get(key, text) != text:  # a parameter cannot be changed
                self.client.set_tag(run_id, f"changed.{key}", text)
        self.run_id = run_id

    def cause_of(self, error: Exception) -> str:
        """Without the password that the address may hold."""
        text = " ".join(str(error).split())
        credentials = (self.uri.text or os.environ["MLFLOW_TRACKING_URI"]).partition("://")[2].rpartition("@")[0]
        return (text.replace(credentials, "...") if credentials else text)[:400]

    def keep_sending(self) -> None:
        while True:
            is_last = self.has_ended.wait(self.every_seconds)
            try:
                self.send()
                self.trouble = ""
                if is_last:
                    return
            except Exception as error:
                self.trouble = self.cause_of(error)
                time.sleep(1)

    def send(self) -> None:
        if not self.run_id:
            self.connect()
        while self.sending or self.metrics:
            self.sending = self.sending or [self.metrics.popleft() for _ in range(min(10 * BATCH, len(self.metrics)))]
            metrics = [self.entities.Metric(*each) for each in self.sending]
            self.unless_refused(partial(self.client.log_batch, self.run_id, metrics=metrics))
            self.sending = []
        for _ in range(len(self.uploads)):  # one that always fails holds up no other
            upload = self.uploads.popleft()
            try:
                self.unless_refused(upload)
            except Exception:
                self.uploads.append(upload)
                raise

    def unless_refused(self, request: Callable[[], object]) -> None:
        """What the server finds wrong is dropped, since it would be refused for ever."""
        try:
            request()
        except Exception as error:
            if getattr(error, "error_code", "") not in ("INVALID_PARAMETER_VALUE", "BAD_REQUEST"):
                raise
            self.refusal = self.cause_of(error)

    def on_safe_point(self, run: sslrun.Run) -> None:
        now = int(time.time() * 1000)
        self.metrics.extend((name, value, now, run.step) for name, value in self.host.metrics().items())
        self.last_step = run.step
        self.take_media()
        if self.trouble and not self.has_warned:
            self.host.warn(f"the server cannot be used, so the metrics wait: {self.trouble}")
        self.has_warned = bool(self.trouble)

    def take_media(self) -> None:
        for medium in self.host.media():
            if medium.kind != "histogram":
                self.uploads.append(partial(self.upload, medium))

    def upload(self, medium: sslrun.Medium) -> None:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, f"step-{medium.step}.{'png' if medium.kind == 'image' else 'txt'}")
            file.write_bytes(medium.data)
            self.client.log_artifact(self.run_id, str(file), f"media/{medium.name.replace('..', '_').strip('/')}")

    def upload_file(self, path: Path) -> None:
        self.client.log_artifact(self.run_id, str(path))

    def on_end(self, run: sslrun.Run) -> None:
        if self.thread is None:
            return
        if self.last_step != run.step:
            self.on_safe_point(run)
        self.take_media()
        summary: dict[str, Any] = self.host.summary()
        status = STATUSES[run.detail]
        self.uploads.append(lambda: self.client.set_terminated(self.run_id, status))
        self.uploads.append(lambda: self.client.log_dict(self.run_id, summary, "summary.json"))
        for path in [run.out_dir / "config.yaml", *self.host.results()]:
            self.uploads.append(partial(self.upload_file, path))
        self.has_ended.set()
        self.thread.join(self.patience)
        if self.refusal:
            self.host.warn(f"the server has refused some of what was sent: {self.refusal}")
        if self.thread.is_alive():
            self.host.warn(f"not all was sent: {self.trouble or 'the server is slow'}; metrics.jsonl has every metric")
