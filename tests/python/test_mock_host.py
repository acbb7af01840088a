"""The binding of each type and service, and the examples, on the mock host."""

import gc
import math
from collections import Counter, defaultdict, deque, namedtuple
from pathlib import Path

import numpy
import pytest
import torch

import sslrun
from sslrun.testing import HookFailed, MockHost


def test_each_plain_option_arrives_with_its_type():
    class Plain(sslrun.Hook):
        flag: bool = sslrun.option(True)
        count: int = sslrun.option(3)
        rate: float = sslrun.option(1)
        word: str = sslrun.option("caf\xe9")
        file: Path = sslrun.option(Path("/a"))
        files: list[Path] = sslrun.option(["/a", "/b"])
        rates: list[float] = sslrun.option([])
        token: sslrun.Secret = sslrun.option("hush")

        def __init__(self):
            self.twice = 2 * self.count

    host = MockHost(Plain, options={"count": 4, "rates": [0.5, 2]})
    host.fire("on_start")
    hook = host.hook
    assert (hook.flag, hook.twice, hook.word, hook.rates) == (True, 8, "caf\xe9", [0.5, 2.0])
    assert (hook.file, hook.files, type(hook.rate)) == (Path("/a"), [Path("/a"), Path("/b")], float)
    assert hook.token.text == "hush" and "hush" not in repr(hook.token)


def test_metrics_knobs_and_modules():
    class Linked(sslrun.Hook):
        score: sslrun.Reads = sslrun.option("score")
        half: sslrun.Writes = sslrun.option("half")
        lr: sslrun.Knob = sslrun.option("lr")
        layers: sslrun.Modules = sslrun.option("trunk.*")
        sizes: sslrun.WritesEach = sslrun.option("size", each="layers")

        def on_step(self, run):
            self.half.log(torch.tensor(self.score.value / 2))
            self.lr.set_factor(1 / run.step)
            for name in self.layers:
                self.sizes.log(name, len(name))
            self.host.freeze_modules(self.layers, self.layers[0])

    host = MockHost(Linked, tensors={"parameters.trunk.a.weight": torch.ones(1)})
    host.set_metric("score", 3)
    host.fire("on_step", step=4)
    assert (host.metric("half"), host.factor("lr"), host.metric("size/trunk.a")) == (1.5, 0.25, 7)
    assert host.calls() == ['host.freeze_modules(<handle>, "trunk.a", true)']


class Keeper(sslrun.Hook):
    weights: sslrun.MutableTensors = sslrun.option("parameters.*")
    inputs: sslrun.Tensors = sslrun.option("inputs.*")

    def on_step(self, run):
        self.weights.one().mul_(2)
        self.norm = self.host.norm(self.weights)
        self.kept = self.weights["parameters.w"][1:].numpy()

    def on_batch(self, run):
        self.inputs.one().view(-1)[0] += 1


def test_a_tensor_is_no_copy_and_outlives_the_host():
    host = MockHost(Keeper, tensors={"parameters.w": torch.ones(1 << 22)})
    host.fire("on_step")
    hook = host.hook
    assert hook.norm == 2 * (1 << 11)
    del host
    gc.collect()
    assert hook.kept.min() == hook.kept.max() == 2
    with pytest.raises(sslrun.HostError, match="the run has ended"):
        hook.weights.one()


def test_a_change_to_a_tensor_that_is_only_to_be_read_fails():
    with pytest.raises(HookFailed, match="it changed inputs.view0 in place"):
        MockHost(Keeper, tensors={"inputs.view0": torch.ones(2)}).fire("on_batch")


def test_add_loss_takes_a_differentiable_scalar():
    class Penalty(sslrun.Hook):
        features: sslrun.Tensors = sslrun.option("outputs.features")
        weights: sslrun.Tensors = sslrun.option("parameters.*")

        def on_loss(self, run):
            term = (self.features.one() @ self.weights.one()).sum()
            self.host.add_loss(term if run.step == 1 else term.detach())

    features = torch.arange(6.0).view(2, 3)
    host = MockHost(Penalty, tensors={"outputs.features": features, "parameters.w": torch.tensor([1.0, 2, 3])})
    host.fire("on_loss")
    assert host.tensor("added.loss") == 34
    assert host.tensor("added.parameters.w").tolist() == [3, 5, 7]
    assert host.tensor("added.outputs.features").tolist() == [[1, 2, 3]] * 2
    with pytest.raises(HookFailed, match="has no gradient"):
        host.fire("on_loss", step=2)


def stop(services):
    services.stop("by a helper")


def test_a_hooks_own_module_its_helpers_and_its_gradient_mode():
    class Probe(sslrun.Hook):
        features: sslrun.Tensors = sslrun.option("outputs.features")

        def on_loss(self, run):
            self.layer = torch.nn.Linear(2, 1)
            self.host.add_loss(self.layer(self.features.one()).sum())

        def on_step(self, run):
            torch.set_grad_enabled(False)
            stop(self.host)

    host = MockHost(Probe, tensors={"outputs.features": torch.ones(3, 2)})
    host.fire("on_loss")
    assert host.hook.layer.weight.grad.tolist() == [[3, 3]]
    host.fire("on_step")
    assert torch.is_grad_enabled() and host.calls()[-1] == 'host.stop("by a helper")'


def test_methods_carry_each_type():
    class Middle(sslrun.Hook):
        @sslrun.requires
        def ask(self, count: int, items: list, flag: bool = True) -> list: ...

        @sslrun.optional
        def absent(self) -> None: ...

        @sslrun.provides
        def relay(self, data: bytes, rate: float) -> list:
            return [self.absent is None, data, rate, *self.ask(items=["a", [1, 2.5]], count=2)]

    host = MockHost(Middle, answers={"ask": [7, ["x"]]})
    assert host.call("relay", b"a\0b", 0.5) == [True, b"a\0b", 0.5, 7, ["x"]]
    assert host.calls() == ['ask(2, ["a", [1, 2.5]], true)']


STATE = {
    "plain": [None, True, 1 << 70, -math.inf, "\0\xe9", b"\n\xff", Path("a")],
    3: ((), {1, "a"}, deque([1], 2), Counter("aab"), {"type": "tuple"}),
    "others": [numpy.float32(0.1), defaultdict(list, a=[1]), namedtuple("Best", "loss")(1), torch.Size([2])],
}


class Stateful(sslrun.Hook):
    anything: object = sslrun.saved([])

    def __init__(self):
        self.layer = torch.nn.Linear(2, 2, dtype=torch.bfloat16)

    def state_dict(self):
        return self.layer.state_dict()

    def load_state_dict(self, state):
        self.layer.load_state_dict(state)


def test_state_survives_a_restart():
    host = MockHost(Stateful)
    host.fire("on_start")
    before = host.hook
    before.anything.append(STATE)
    host.restart()
    assert host.hook is not before
    assert host.hook.anything == [STATE] and host.hook.anything[0][3][2].maxlen == 2
    number, lists, best, _ = host.hook.anything[0]["others"]
    assert (type(number), lists["new"], best.loss) == (numpy.float32, [], 1)
    assert torch.equal(host.hook.layer.weight, before.layer.weight)

    other = MockHost(Stateful)
    other.fire("on_start")
    assert other.hook.anything == []
    other.hook.anything = object()
    with pytest.raises(HookFailed, match="the saved anything holds a object"):
        other.restart()


def test_an_exception_comes_with_the_users_own_traceback():
    class Broken(sslrun.Hook):
        def on_step(self, run):
            self.host.log(run.step)

    with pytest.raises(HookFailed) as failure:
        MockHost(Broken).fire("on_step")
    assert "TypeError: found a int, expected a str" in str(failure.value)
    assert "self.host.log(run.step)" in str(failure.value)
    assert "_abi" not in str(failure.value)


def test_a_class_is_checked_as_a_file_is():
    class Wrong(sslrun.Hook):
        def on_step(self, run):
            self.absent()

    line = Wrong.on_step.__code__.co_firstlineno + 1
    with pytest.raises(sslrun.Refused, match=rf"test_mock_host.py:{line}: hook 'wrong' uses self.absent"):
        MockHost(Wrong)
