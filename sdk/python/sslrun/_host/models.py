"""The operator sslrun::call, through which the engine builds and runs users' modules."""

import itertools
import json
from typing import Any

import torch
from torch import Tensor

from .._abi.failures import describe
from .._reader.reading import keywords_in
from ..errors import Error, Problem, Refused
from . import trunks
from .heads import Head
from .lent_module import LentModule
from .user_code import call_factory, find_target, seed_generators

Answer = tuple[dict[str, Any], list[Tensor]]

FIXES = {
    "build_trunk": "mend that, or check the trunk's args, data.channels and data.image_size",
    "build_head": "mend that class",
    "forward": "mend that module; if it takes only one size of image, give all views that size",
    "loss": "mend that method; within it the head's parameters are None, so use them in forward",
}

_built: dict[int, LentModule] = {}
_numbers = itertools.count()


def _keep(module: LentModule, facts: dict[str, Any]) -> Answer:
    _built[number := next(_numbers)] = module
    return {"id": number, **facts}, [slot.stored().cpu() for slot in module.slots]


def _build_trunk(
    tensors: list[Tensor],
    subject: str,
    seed: int,
    is_teacher: bool,
    channels_last: bool,
    **keys: Any,  # noqa: ANN401
) -> Answer:
    (example,) = tensors
    seed_generators(seed)
    module = trunks.build(subject, channels=example.shape[1], image_size=example.shape[2], **keys)
    trunk = LentModule(module, trunks.computation(module, channels_last), subject, is_teacher)
    features, facts = trunk.try_out(example)
    if len(features) != len(example) or features.shape[1] == 0:
        raise Error(f"it gave {list(features.shape)} for {len(example)} images, expected [images, features]")
    with torch.no_grad():
        patches = trunk.run(example, True)[1:]
    has_patches = bool(patches) and patches[0].shape[-1] == features.shape[1]
    return _keep(trunk, {**facts, "features": features.shape[1], "has_patches": has_patches})


def _build_head(
    tensors: list[Tensor], subject: str, seed: int, is_teacher: bool, target: str, args: list[str], classes: int
) -> Answer:
    (example,) = tensors
    seed_generators(seed)
    offered = {"features": example.shape[1], "classes": classes}
    head = Head(
        trunks.as_module(call_factory(find_target(target), offered, keywords_in(args, subject))), subject, is_teacher
    )
    return _keep(head, {**head.try_out(example)[1], "takes_targets": "targets" in head.loss_takes})


def _answer(action: str, request: dict[str, Any], tensors: list[Tensor]) -> Answer:
    if action in ("build_trunk", "build_head"):
        return (_build_trunk if action == "build_trunk" else _build_head)(tensors, **request)
    keys = {name: value for name, value in request.items() if name != "id"}
    module = _built[request["id"]]
    if action == "forward":
        return module.forward(tensors, **keys)
    if action == "loss" and isinstance(module, Head):
        return {}, [module.loss(tensors, **keys)]
    del _built[request["id"]]
    return {}, []


def call(text: str, tensors: list[Tensor]) -> tuple[str, list[Tensor]]:
    request = json.loads(text)
    action = request.pop("do")
    try:
        facts, results = _answer(action, request, tensors)
        return json.dumps(facts), results
    except Refused as refusal:
        problems = refusal.problems
    except BaseException as error:
        subject = request.get("subject") or _built[request["id"]].subject
        where = "" if action.startswith("build") else f" in {action}"
        problems = [Problem(f"{subject} failed{where}: {describe(error)}", FIXES[action])]
    return json.dumps({"problems": [problem._asdict() for problem in problems]}), []


# With this key autograd sees through the operator, to the operators that the user's module calls.
_library = torch.library.Library("sslrun", "DEF")
_library.define("call(str request, Tensor[] tensors) -> (str, Tensor[])")
_library.impl("call", call, "CompositeImplicitAutograd")
