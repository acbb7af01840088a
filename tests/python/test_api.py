"""sslrun.train and its kin."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import CHECKOUT, write

import sslrun

PACKAGE = {"PYTHONPATH": str(Path(sslrun.__file__).parent.parent)}


def python(*words):
    return subprocess.Popen([sys.executable, *words], env={**os.environ, **PACKAGE}, stdout=subprocess.PIPE, text=True)


def test_a_local_class_is_trained_with_and_the_result_is_plain(capsys):
    last = 3

    class Stop(sslrun.Hook):
        why: str = sslrun.option("")

        def on_step(self, run):
            if run.step == last:
                self.host.stop(self.why)

    why = "it's: [enough], #1"
    result = sslrun.train("tiny.yaml", plugins=[Stop], set={"plugins.stop.why": why, "optimizer.lr": 1e-5}, out="a b")
    assert (result.status, result.reason, result.steps, result.out) == (
        "stopped",
        f"stop: {why}",
        3,
        Path.cwd() / "a b",
    )
    assert result.curve("loss")[3] == pytest.approx(result.metrics["loss"])
    assert result.trunk().layer1.conv.weight.shape == (4, 3, 3, 3)
    assert "training convnet with simclr" in capsys.readouterr().err
    assert sslrun.check("tiny.yaml").steps == 8


def test_refusals_and_failures_are_exceptions():
    with pytest.raises(sslrun.Refused) as refusal:
        sslrun.train("tiny.yaml", set={"train.epoch": 1}, without=["checkpoint"], quiet=True)
    assert [problem.notes for problem in refusal.value.problems][0] == ("closest: epochs",)
    assert "requires checkpoint_model" in refusal.value.problems[1].text
    with pytest.raises(sslrun.Failed, match="nan_check"):
        sslrun.train("tiny.yaml", set={"optimizer": {"name": "sgd", "lr": 1e30}}, rehearsal=False, quiet=True)


# As IPython runs a cell: its text is only in linecache.
NOTEBOOK = """
    import linecache, math, sys
    import sslrun as sr

    def cell(name, text):
        linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
        exec(compile(text, name, "exec"), globals())

    SCALE = 2
    cell("<cell-1>", "class Base(sr.Hook):\\n  def value(self, run):\\n    return math.sqrt(run.step)\\n")
    cell("<cell-2>", '''
    class Root(Base):
        metric: sr.Writes = sr.option("root")
        scale: int = sr.option(SCALE)
        def on_step(self, run):
            self.metric.log(self.scale * self.value(run))
    class Wrong(Base):
        def on_step(self, run):
            self.valu(run)
    ''')
    print(sr.train("tiny.yaml", plugins=[Root], rehearsal=False, quiet=True).curve("root")[4])
    try:
        sr.check("tiny.yaml", plugins=[Wrong])
    except sr.Refused as refusal:
        print(refusal)
    print("torch" in sys.modules)
    """


def test_a_class_from_a_notebook_travels_and_is_checked():
    output = python(write("notebook.py", NOTEBOOK)).communicate()[0]
    assert output.startswith("4\n<cell-2>:9: hook 'wrong' uses self.valu")
    assert output.endswith("False\n")


def test_ctrl_c_saves_and_the_same_call_goes_on():
    script = """
        import pathlib, time, sslrun

        class Slow(sslrun.Hook):
            def on_step(self, run):
                if run.step == 2:
                    pathlib.Path("waiting").touch()
                    while not pathlib.Path("pressed").exists():
                        time.sleep(0.01)
                time.sleep(0.5 * (run.attempt == 1))

        def train():
            return sslrun.train("tiny.yaml", plugins=[Slow], set={"train.epochs": 50}, rehearsal=False, quiet=True)

        try:
            train()
        except KeyboardInterrupt:
            summary = train().summary
            print(summary["attempt"], summary["steps"])
        """
    process = python(write("script.py", script))
    while not Path("waiting").exists():
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    Path("pressed").touch()
    assert process.communicate()[0] == "2 200\n"


def test_the_sweep_with_optuna():
    write("scored.yaml", "extends: tiny.yaml\ndata: {test: tiny-images-idx4-ubyte}")
    assert (
        python(CHECKOUT / "examples/python/sweep.py", "scored.yaml", "2").communicate()[0].startswith("best: {'lr': ")
    )
    assert Path("runs/sweep/0/config.yaml").read_text() != Path("runs/sweep/1/config.yaml").read_text()
