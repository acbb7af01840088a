"""A view's Python function, applied to the images of a batch."""

import ctypes
import math

import torch

from .._abi.failures import describe
from .._reader.reading import keywords_in
from ..errors import Error, Problem, Refused
from .user_code import find_target, seed_generators


def transform(
    subject: str,
    target: str,
    args: list[str],
    address: int,
    shape: list[int],
    strides: list[int],
    seeds: dict[str, int],
) -> None:
    """`seeds` has an entry for each row that is to be changed."""
    memory = (ctypes.c_float * math.prod(shape)).from_address(address)
    images = torch.frombuffer(memory, dtype=torch.float32).as_strided(shape, strides)
    keywords = keywords_in(args, subject)
    try:
        function = find_target(target)
        for row, seed in seeds.items():
            seed_generators(seed)
            # A copy, since the function may keep it.
            result = function(images[int(row)].clone(memory_format=torch.contiguous_format), **keywords)
            if (
                not isinstance(result, torch.Tensor)
                or not result.is_floating_point()
                or list(result.shape) != shape[1:]
            ):
                found = (
                    f"{result.dtype} of {list(result.shape)}"
                    if isinstance(result, torch.Tensor)
                    else f"a {type(result).__name__}"
                )
                raise Error(f"it gave {found}, expected a tensor of floats with the shape that it got, {shape[1:]}")
            images[int(row)] = result.detach()
    except BaseException as error:
        raise Refused([Problem(f"{subject} failed: {describe(error)}", "mend that function")]) from None
