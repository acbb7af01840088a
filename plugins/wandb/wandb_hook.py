"""Logs a run to Weights & Biases. Its client sends from a process of its own, and waits out an outage."""

import glob
import io
from collections.abc import Callable
from functools import partial
from typing import Any

import sslrun


class Wandb(sslrun.Hook, version="1.0.0", external="rehearse", outputs=["wandb"]):
    """Logs the config, the metrics, the images and the report to Weights & Biases."""

    project: str = sslrun.option("ssl-run", "It is made if it is not there.")
    entity: str = sslrun.option("", "The user or the team. By default that of the key.")
    run_name: str = sslrun.option("", "By default the output folder's name.")
    tags: list[str] = sslrun.option([], "The run's tags.")
    mode: str = sslrun.option("auto", "With auto, WANDB_MODE decides.", choices=["auto", "online", "offline"])
    patience: float = sslrun.option(
        60.0, "The seconds that the start and the end wait for the server.", min=1, max=3600
    )

    def __init__(self) -> None:
        self.tracked: Any = None
        self.last_step = 0
        self.has_warned = False

    def on_start(self, run: sslrun.Run) -> None:
        if run.rehearsal:
            return
        try:
            self.start(run, None if self.mode == "auto" else self.mode)
        except Exception as error:
            cause = " ".join(str(error).split())
            if run.attempt == 1:
                raise sslrun.Error(
                    f"the server cannot be used: {cause}; check WANDB_API_KEY and WANDB_BASE_URL"
                ) from None
            # A resume has had its key checked, and must not be lost to an outage.
            self.host.warn(f"logging offline, for wandb sync to send later: {cause}")
            self.start(run, "offline")

    def start(self, run: sslrun.Run, mode: str | None) -> None:
        import wandb

        # A prompt for a key would hang a job, and the client's own copy of the console would hide the progress bar.
        settings = wandb.Settings(
            console="off",
            silent=True,
            init_timeout=self.patience,
            login_timeout=self.patience,
            finish_timeout=self.patience,
        )
        self.tracked = wandb.init(
            project=self.project,
            entity=self.entity or None,
            name=self.run_name or run.out_dir.name,
            tags=self.tags,
            id=run.id,
            resume="allow",
            dir=run.out_dir,
            mode=mode,
            config=self.host.config(),
            allow_val_change=True,
            force=True,
            settings=settings,
        )
        # The client's own step may never go back, and a resume repeats the steps since the checkpoint.
        self.tracked.define_metric("*", step_metric="step")

    def safely(self, action: Callable[[], object]) -> None:
        try:
            action()
        except Exception as error:
            if not self.has_warned:
                self.host.warn(f"not all is logged: {error}; metrics.jsonl has every metric")
            self.has_warned = True

    def log(self, step: int, metrics: dict[str, float], media: list[sslrun.Medium]) -> None:
        import wandb

        values: dict[str, Any] = dict(metrics)
        for kind, name, _, data, numbers in media:
            if kind == "image":
                from PIL import Image

                values[name] = wandb.Image(Image.open(io.BytesIO(data)))
            elif kind == "histogram":
                least, most, _, _, *counts = numbers
                edges = [least + (most - least) * i / len(counts) for i in range(len(counts) + 1)]
                values[name] = wandb.Histogram(np_histogram=(counts, edges))
            else:
                values[name] = data.decode(errors="replace")
        if values:
            self.tracked.log({"step": step, **values})

    def on_safe_point(self, run: sslrun.Run) -> None:
        metrics = self.host.metrics() if run.step != self.last_step else {}
        media = self.host.media()
        self.last_step = run.step
        if self.tracked is not None:
            self.safely(lambda: self.log(run.step, metrics, media))

    def on_end(self, run: sslrun.Run) -> None:
        self.on_safe_point(run)
        if self.tracked is None:
            return
        for path in [run.out_dir / "config.yaml", *self.host.results()]:
            pattern = glob.escape(str(path)) + ("/**" if path.is_dir() else "")
            self.safely(partial(self.tracked.save, pattern, base_path=path.parent, policy="end"))
        self.safely(lambda: self.tracked.summary.update({"status": run.detail}))
        self.safely(lambda: self.tracked.finish(exit_code=1 if run.detail == "failed" else 0))
