"""What a hook's source shows is refused with its file and line, and none of its code runs for that."""

import json
import re
from pathlib import Path

import pytest
from support import CHECKOUT, IDLE, hook_file, ssl_run, write

import sslrun
from sslrun.hook import EVENTS
from sslrun.host import SIGNATURES

LEAVES_A_MARK = "open('ran', 'w').close()\n"


def test_a_method_that_is_neither_defined_nor_required_is_refused():
    write(
        "nan.py",
        """
        import math
        import sslrun

        class CheckNan(sslrun.Hook):
            def on_backward(self, run):
                if math.isnan(run.loss):
                    self._checkpoint_model(run)
        """,
    )
    output = ssl_run("tiny.yaml", "--plugins", "nan.py", status=2)
    assert "nan.py:7: hook 'check_nan' uses self._checkpoint_model, and neither defines nor requires it" in output
    assert "nothing was trained" in output
    assert not Path("runs").exists()


HANDLER = "def on_step(self, run):\n    "
MISTAKES = {
    "def on_stepp(self, run): ...": ["mine.py:3: on_stepp is not an event", "closest: on_step"],
    "def on_train_batch_end(self, run): ...": ["here that is on_step"],
    "def on_step(self): ...": ["mine.py:3: on_step takes (self), expected (self, run)"],
    "def on_step(self, trainer, module): ...": ["expected (self, run)"],
    "async def on_step(self, run): ...": ["would never run"],
    HANDLER + "yield": ["would never run"],
    "on_step = print": ["on_step is assigned"],
    "def __init__(self, limit): ...": ["declare its settings with sslrun.option"],
    "def state_dict(self): ...": ["no load_state_dict"],
    HANDLER + "if run.step == 10**6:\n        import no_such_package": ["mine.py:5: it imports no_such_package"],
    HANDLER + "from . import sibling": ["the import is relative"],
    HANDLER + "print(math.pi)": ["mine.py:4: the name math is not defined"],
    HANDLER + "print(run.global_step)": ["a run has no global_step"],
    HANDLER + "self.host.stopp('x')": ["self.host has no stopp", "closest: stop"],
    HANDLER + "self.host.stop()": ["self.host.stop is called wrongly", "call it as stop(reason)"],
    HANDLER + "self.stop('x')": ["write self.host.stop"],
    HANDLER + "self.helper(1)\ndef helper(self): ...": ["self.helper is called wrongly"],
    "lr: sslrun.Knob = sslrun.option('lr')\n" + HANDLER + "self.lr.set(1)": ["self.lr has no set"],
    "x: sslrun.Writes = sslrun.option('x')\n" + HANDLER + "self.x(1)": ["which cannot be called"],
    "limit = sslrun.option(1)": ["the option limit has no annotation"],
    "limit: dict = sslrun.option(1)": ["the option limit has dict"],
    "limit: int = sslrun.option(int('1'))": ["expected a literal"],
    "limit: int = sslrun.option(None)": ["the default of limit is None"],
    "limit: int = sslrun.option(1, least=0)": ["sslrun.option is called wrongly"],
    "limit: int = sslrun.option(1, min=2)": ["limit is '1'"],
    "limit: int = sslrun.optoin(1)": ["sslrun has no optoin", "closest: option"],
    "@sslrun.requires\ndef save(self, why): ...": ["the argument why of save has no annotation"],
    "@sslrun.requires\ndef absent(self) -> None: ...": ["requires absent() -> none, and no loaded hook provides it"],
    "@sslrun.requires\ndef checkpoint_model(self, step: int) -> str: ...": ["checkpoint_model(i64) -> str"],
    "x: sslrun.Reads = sslrun.option('los')": ["closest: loss"],
    HANDLER + "self.count += 1": ["uses self.count"],
    HANDLER + "super().on_step(run)": ["no base class of Mine has on_step"],
    HANDLER + "print(vars(run), self.absent)": ["uses self.absent"],
    HANDLER + "import torch.utils.tensorbord": ["torch has no module tensorbord", "closest: tensorboard"],
    "def report(self, where: sslrun.Run):\n    print(where.global_step)": ["a run has no global_step"],
    "limit: float | None = sslrun.option(None)": ["an option always has a value"],
    "limit: float = sslrun.option(float('inf'))": ["expected a finite number"],
    "limit: int = sslrun.option(9**9**9)": ["expected a literal"],
    "words: list[str] = sslrun.option(['a,b'])": ["has a comma"],
    "def on_step(self, run)": ["mine.py:3: expected ':'"],
}


@pytest.mark.parametrize("body", MISTAKES)
def test_a_mistake_is_named(body):
    output = ssl_run("check", "tiny.yaml", "--plugins", hook_file(body), status=2)
    for text in MISTAKES[body]:
        assert text in output
    assert "fix: " in output


SOUND = [
    HANDLER + "print([run.name for run in run.out_dir.iterdir()])",
    HANDLER + "import os.path, torch.nn.functional\n@classmethod\ndef title(cls): return cls.__name__",
    "def __init__(self):\n    self.a, (self.b, self.c) = 1, (2, 3)\n" + HANDLER + "print(self.a, self.b, self.c)",
    HANDLER + "if hasattr(self, 'x'):\n        print(self.x)",
    HANDLER + "setattr(self, 'x', 1)\n    print(self.x)",
    HANDLER + "try:\n        import no_such_package\n    except ImportError:\n        pass",
    HANDLER + "class Inner:\n        def f(self):\n            return self.its_own",
    HANDLER + "print([y := x for x in range(3)], y, __file__, (lambda run: run.real)(1))",
    HANDLER + "global count\n    count = 1\n    print(count)",
    HANDLER + "self.helper(*[1], b=2)\n@staticmethod\ndef helper(a, b): return a.anything",
    "on_failure: str = sslrun.option('a', choices=['a', 'b'])\n" + HANDLER + "print(self.on_failure.upper())",
]


@pytest.mark.parametrize("body", SOUND)
def test_sound_code_is_not_refused(body):
    assert "no problems" in ssl_run("check", "tiny.yaml", "--plugins", hook_file(body))


def test_a_base_class_is_checked_and_a_dataclass_is_refused():
    write(
        "mine.py",
        """
        import dataclasses, sslrun
        class Base(sslrun.Hook):
            def on_step(self, run):
                self.absent()
        @dataclasses.dataclass
        class Mine(Base):
            def on_step(self, run):
                super().on_step(run)
        """,
    )
    output = ssl_run("inspect", "mine.py", status=2)
    assert "mine.py:4: hook 'mine' uses self.absent" in output and "Mine is a dataclass" in output
    assert "no base class" not in output


def test_types_and_defaults_as_people_write_them():
    body = """
        mode: Literal["min", "max"] = sslrun.option("max")
        steps: List[int] = sslrun.option([10 * 60, -(2**3)], max=math.inf)
        text: str = sslrun.option("a\\nb")
        def on_step(self, run):
            services = self.host
            services.stop("x")
        """
    facts = json.loads(
        ssl_run("inspect", hook_file(body, top="import math\nfrom typing import List, Literal\n"), "--json")
    )
    assert [(each["default"], each["choices"]) for each in facts["options"]] == [
        ("max", ["min", "max"]),
        ("600, -8", []),
        ("a\nb", []),
    ]
    assert facts["requires"] == ["host.stop(str) -> none"]


def test_check_and_inspect_run_none_of_its_code():
    hook_file(
        '''
        """Does
        little."""
        limit: float = sslrun.option(LIMIT, "How much.", min=0)
        sizes: list[int] = sslrun.option([1, 2])
        token: sslrun.Secret = sslrun.option()
        count: int = sslrun.saved(0)
        @sslrun.provides
        def twice(self, number: int, words: list[str]) -> float: ...
        def on_end(self, run):
            self.host.log("bye")
        ''',
        keywords=", version='2.0', external='skip', after=['metrics']",
        top=LEAVES_A_MARK + "LIMIT = 1e-3\n",
    )
    facts = json.loads(ssl_run("inspect", "mine.py", "--json"))
    assert (facts["name"], facts["version"], facts["about"], facts["language"]) == (
        "mine",
        "2.0",
        "Does little.",
        "python",
    )
    assert [(each["name"], each["type"], each["default"], each["required"]) for each in facts["options"]] == [
        ("limit", "f64", "0.001", False),
        ("sizes", "i64_list", "1, 2", False),
        ("token", "secret", "", True),
    ]
    assert facts["provides"] == ["twice(i64, list) -> f64"]
    assert facts["requires"] == ["host.log(str) -> none"]
    assert (facts["events"], facts["after"], facts["ranks"]) == (["on_end"], ["metrics"], "first")
    assert facts["state"] == {"version": 1, "oldest": 1}
    ssl_run("check", "tiny.yaml", "--plugins", "mine.py", "--set", "plugins.mine.token=x")
    assert not Path("ran").exists()


def test_a_file_of_the_working_folder_is_not_taken_for_the_standard_library():
    write("ast.py", LEAVES_A_MARK)
    write("json.py", LEAVES_A_MARK)
    ssl_run("inspect", hook_file(IDLE))
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "data",
    [
        '\ufeffimport sslrun\r\nclass A(sslrun.Hook):\r\n\t"caf\xe9"\r\n'.encode(),
        '# coding: latin-1\nfrom sslrun import Hook as Base\nclass A(Base):\n "caf\xe9"'.encode("latin-1"),
    ],
)
def test_a_file_reads_as_python_reads_it(data):
    Path("a.py").write_bytes(data)
    assert "a 0.1.0: caf\xe9" in ssl_run("inspect", "a.py")


@pytest.mark.parametrize("data", ["x = 'caf\xe9'".encode("latin-1"), "x = 1".encode("utf-16"), b"x = " + b"(" * 9999])
def test_a_file_that_python_cannot_read_is_refused(data):
    Path("a.py").write_bytes(data)
    assert ssl_run("inspect", "a.py", status=2).startswith("error: a.py")


def test_a_file_with_several_hooks_needs_the_class():
    write(
        "two.py",
        "import sslrun\nclass Base(sslrun.Hook):\n  def on_end(self, run): ...\n"
        "class A(Base): ...\nclass HTTPLog(Base): ...",
    )
    assert "has the hooks A, HTTPLog, expected one" in ssl_run("inspect", "two.py", status=2)
    plan = sslrun.check("tiny.yaml", plugins=["two.py:A", "two.py:HTTPLog"])
    assert [hook["instance"] for hook in plan.hooks][-2:] == ["a", "http_log"]
    assert "two.py:HTTPLog" in plan.config


def test_only_a_python_part_needs_python():
    absent = {"SSLRUN_PYTHON": "/no/such/python"}
    assert "set SSLRUN_PYTHON" in ssl_run("tiny.yaml", "--plugins", hook_file(IDLE), status=2, variables=absent)
    assert "finished after 8 steps" in ssl_run("tiny.yaml", variables=absent)


def test_the_package_has_the_events_and_services_of_the_header():
    header = (CHECKOUT / "sdk/include/sslrun/hook.h").read_text()
    assert list(EVENTS) == re.findall(r"^  X\((on_\w+)\)", header, re.MULTILINE)
    services = re.findall(r"^#define SSLRUN_HOST_(\w+) (\(.*?\)), (\w+)", header, re.MULTILINE)
    assert {name: f"{arguments} -> {result}" for name, arguments, result in services} == SIGNATURES
    assert sorted(SIGNATURES) == [name for name in dir(sslrun.Host) if not name.startswith("_")]
