"""Trunks, methods and views that Python runs."""

from pathlib import Path

import pytest
import torch
from support import CHECKOUT, assert_same_weights, curve, hook_file, last_tensors, pause_at, sets, ssl_run, write

import sslrun

OWN = [
    CHECKOUT / "examples/python/own_model.yaml",
    *sets("data={train: tiny-images-idx4-ubyte, test: tiny-images-idx4-ubyte}"),
    *sets("train={epochs: 2, batch_size: 8, precision: fp32, threads: 1}", "optimizer={name: sgd, lr: 0.05}"),
]
MODELS = """
    import torch
    from torch import nn

    class Odd(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.Dropout(0.3))
            self.one, self.tied, self.unused = nn.Linear(8, 8), nn.Linear(8, 8), nn.Linear(1, 1)
            self.tied.weight = self.one.weight
            self.still = nn.Parameter(torch.ones(8), requires_grad=False)
            self.register_buffer("flags", torch.ones(8, dtype=torch.bool))
            self.register_buffer("calls", torch.zeros(()))

        def forward(self, images):
            self.calls = self.calls + self.training
            pooled = self.stem(images).view(len(images), 8, -1).mean(2)
            return self.tied(self.one(pooled)) * self.still * self.flags

    def of_transformers(image_size):
        from transformers import Dinov2Config, Dinov2Model
        sizes = dict(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, patch_size=8, image_size=image_size)
        return Dinov2Model(Dinov2Config(**sizes))

    def for_grey():
        return nn.Conv2d(1, 4, 3)

    class Counting(nn.Linear):
        def __init__(self, features):
            super().__init__(features, 4)
            self.register_buffer("seen", torch.zeros(()))

        def loss(self, outputs, labels):
            self.seen += 1
            return nn.functional.cross_entropy(outputs[0], labels)

    class Tempered(nn.Linear):
        def __init__(self, features, way):
            super().__init__(features, 4)
            self.way, self.calls = way, 0
            self.log_t = nn.Parameter(torch.zeros(()))
            self.slow = nn.Parameter(torch.zeros(()), requires_grad=False)
            self.listed = [self.log_t]

        def forward(self, features):
            self.kept = (self.listed[0] if self.way == "listed" else self.log_t).exp()
            self.slow.data += self.way == "averaged"
            return super().forward(features), self.kept.expand(len(features))

        def loss(self, outputs, labels):
            self.calls += 1
            scores, given = outputs[0]
            return nn.functional.cross_entropy(scores * (self.kept if self.way == "kept" else given[:, None]), labels)

    def shrink(image):
        return image[:, 1:]
    """


def trunk(keys):
    write("models.py", MODELS)
    return sets("trunk.widths=", f"trunk={keys}")


def assert_loaded_trunk_gives_the_same_features(out, pool=lambda output: output):
    model = sslrun.load(out)
    pixels = torch.frombuffer(bytearray(Path("tiny-images-idx4-ubyte").read_bytes()[20:]), dtype=torch.uint8)
    images = (pixels.view(32, 32, 32, 3).permute(0, 3, 1, 2) / 255 - model.inputs["mean"][0]) / model.inputs["std"][0]
    with torch.no_grad():
        expected = pool(model(images.contiguous()))
    torch.testing.assert_close(sslrun.embed(out, "tiny-images-idx4-ubyte").features, expected, atol=1e-4, rtol=1e-4)


def test_own_trunk_method_and_view_resume_exactly():
    ssl_run(*OWN, "--out", "whole")
    tensors = last_tensors("whole")
    assert not torch.equal(tensors["parameters.trunk.0.weight"], tensors["buffers.teacher.trunk.0.weight"])
    assert curve("whole")[-1] < curve("whole")[0]
    flags = [*OWN, *pause_at(3), "--out", "paused", "--no-rehearsal"]
    ssl_run(*flags, status=75)
    ssl_run(*flags)
    assert_same_weights("whole", "paused")


def test_ranks_shards_and_accumulation_make_the_same_updates():
    flags = [*OWN, "--no-rehearsal", *sets("train.max_steps=3", "eval=off")]
    ssl_run(*flags, "--out", "plain")
    ssl_run(*flags, "--out", "split", "--ranks", 2, *sets("train.parallel=shard", "train.accumulate=2"))
    assert curve("split") == pytest.approx(curve("plain"), abs=1e-5)
    for name, tensor in sslrun.load("split").state_dict().items():
        torch.testing.assert_close(tensor, last_tensors("plain")["parameters.trunk." + name], atol=1e-5, rtol=0)


def test_a_views_function_gets_each_image_by_its_chance():
    write("views.py", "def paint(image, value):\n    return image.fill_(value)")
    body = """
        inputs: sslrun.Tensors = sslrun.option("inputs.*")
        def on_batch(self, run):
            print("painted", [int((view == 1).flatten(1).all(1).sum()) for view in self.inputs.values()])
        """
    views = "[[{python: {function: 'views.py:paint', args: [value=0.75], p: %s}}, normalize], [normalize]]"
    flags = ["tiny.yaml", "--plugins", hook_file(body), "--no-rehearsal", "--overwrite"]
    output = ssl_run(*flags, *sets("method.views=" + views % 0.5, "train.batch_size=32", "train.epochs=1"))
    assert 8 <= int(output.partition("painted [")[2].partition(", 0]")[0]) <= 24


def test_a_module_with_ties_buffers_and_dropout_is_trained_watched_and_exported():
    body = """
        seen: sslrun.Tensors = sslrun.option("activations.trunk.stem.1")
        def on_loss(self, run):
            assert self.seen.one().shape[1:] == (8, 8, 8) and not self.seen.one().ge(0).all() or run.rehearsal
            self.host.add_loss(self.seen.one().mean())
        """
    flags = ["tiny.yaml", *trunk("{name: python, factory: 'models.py:Odd'}"), "--plugins", hook_file(body)]
    ssl_run(*flags, "--out", "whole", *sets("method.name=byol"))
    tensors = last_tensors("whole")
    assert "parameters.trunk.tied.weight" not in tensors and tensors["buffers.trunk.still"].eq(1).all()
    assert tensors["buffers.trunk.calls"] == tensors["buffers.trunk.stem.1.num_batches_tracked"] == 16
    assert_loaded_trunk_gives_the_same_features("whole")

    flags += [*pause_at(5), "--out", "paused", "--no-rehearsal", *sets("method.name=byol")]
    ssl_run(*flags, status=75)
    ssl_run(*flags)
    assert_same_weights("whole", "paused")


def test_eval_mode_holds_a_part_still_in_bf16():
    flags = sets("modules={trunk.stem: {eval_mode: true}}", "train.max_steps=2", "train.precision=bf16")
    ssl_run("tiny.yaml", "--no-rehearsal", "--out", "out", *trunk("{name: python, factory: 'models.py:Odd'}"), *flags)
    assert last_tensors("out")["buffers.trunk.stem.1.num_batches_tracked"] == 0
    assert last_tensors("out")["buffers.trunk.calls"] == 4


SWIN = """{name: timm, model: swin_tiny_patch4_window7_224,
  args: [embed_dim=8, 'depths=(1, 1)', 'num_heads=(1, 2)', window_size=4]}"""
DISTIL = ["method.hidden_size=", "method.output_size=", "method.name=distill"]


@pytest.mark.parametrize(
    "method",
    "moco simsiam swav dino barlow_twins vicreg lejepa moco_v3 nnclr deepcluster_v2 supervised".split(),  # noqa: SIM905
)
def test_each_further_method_that_needs_no_vit_trains_it(method):
    write("plain.yaml", "data: {train: tiny-images-idx4-ubyte}\ntrain: {batch_size: 8, max_steps: 3, threads: 1}")
    flags = sets(f"method={method}", "trunk={name: python, factory: 'models.py:Odd'}")
    write("models.py", MODELS)
    ssl_run("plain.yaml", "--no-rehearsal", "--out", "out", *flags)
    moments = [value for name, value in last_tensors("out").items() if name.startswith("optimizer.trunk.stem.0.weight")]
    assert moments and all(each.isfinite().all() and each.any() for each in moments)


def test_timms_efficientnet_trains_and_loads_back():
    keys = "{name: timm, model: efficientnet_b0, channels_last: true}"
    ssl_run("tiny.yaml", "--no-rehearsal", "--out", "out", *trunk(keys), *sets("train.max_steps=2", "method.name=moco"))
    assert_loaded_trunk_gives_the_same_features("out")


def test_timms_swin_learns_the_patches_of_a_convnext():
    teacher = "method.teacher={name: timm, model: convnext_atto}"
    output = ssl_run("tiny.yaml", "--no-rehearsal", "--out", "out", *trunk(SWIN), *sets(*DISTIL, teacher))
    assert "the student learns from a random network" in output
    assert last_tensors("out")["parameters.patch_head.weight"].shape == (320, 16)
    assert curve("out")[-1] < curve("out")[0]


def test_a_model_of_transformers_teaches_a_native_trunk():
    write("models.py", MODELS)
    teacher = "method.teacher={name: python, factory: 'models.py:of_transformers'}"
    ssl_run("tiny.yaml", "--no-rehearsal", "--out", "out", *sets(*DISTIL, teacher))
    assert curve("out")[-1] < curve("out")[0]
    assert_loaded_trunk_gives_the_same_features("out")


def own_method(name, way=None):
    return sets(
        "method.hidden_size=", "method.output_size=", f"method={{name: python, factory: 'models.py:{name}'}}"
    ) + (sets(f"method.args=[way={way}]") if way else [])


def test_a_temperature_is_learnt_and_a_counter_that_no_checkpoint_keeps_is_named():
    write("models.py", MODELS)
    output = ssl_run("tiny.yaml", "--no-rehearsal", "--out", "out", *own_method("Tempered", "given"))
    assert last_tensors("out")["parameters.head.log_t"] != 0
    assert "its calls changes at every call" in output


def own_view(operations):
    return sets(f"method.views=[[{operations}], [flip]]")


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        (sets("trunk.widths=", "trunk={name: python, factory: 'models.py:Od'}"), "models.py has no Od\n  closest: Odd"),
        (sets("trunk.widths=", "trunk={name: python, factory: 'absent.py:f'}"), "cannot open absent.py"),
        (sets("trunk.widths=", "trunk={name: python, factory: models.py}"), "expected FILE.py:NAME"),
        (sets("trunk.widths=", "trunk={name: timm, model: x, args: [a]}"), "trunk.args has 'a', expected name=value"),
        (own_view("{python: {function: 'models.py:shrink'}}, flip"), "follows a Python function"),
        ([*own_method("Counting"), "--require-signed"], "method.factory is unsigned code"),
    ],
)
def test_check_refuses(flags, text):
    write("models.py", MODELS)
    assert text in ssl_run("check", "tiny.yaml", *flags, status=2)


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        (sets("trunk.widths=", "trunk={name: python, factory: 'models.py:for_grey'}"), "to have 1 channels"),
        (sets("trunk.widths=", "trunk={name: timm, model: convnext_atoo}"), "closest: convnext_atto"),
        (own_method("Counting"), "it changed the buffer seen"),
        (own_method("Tempered", "kept"), "have forward give it"),
        (own_method("Tempered", "listed"), "use nn.ParameterList"),
        (own_method("Tempered", "averaged"), "it changed the parameter slow"),
        (own_view("{python: {function: 'models.py:shrink'}}"), "the shape that it got, [3, 32, 32]"),
    ],
)
def test_the_rehearsal_refuses(flags, text):
    write("models.py", MODELS)
    output = ssl_run("tiny.yaml", *flags, status=2)
    assert text in output and "nothing was trained" in output
