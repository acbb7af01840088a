"""How time and memory grow with ten times the images, the steps or the hooks."""

from collections.abc import Callable
from functools import partial

from inputs import THUMBNAIL_SIZE, copies_of_hook, fill_folder, photographs
from measure import CONFIGS, Bench, cost_of, differences, heading, ratios, show

IMAGES = 10_000
IMAGES_IN_A_BATCH = 100
STEPS = 200
HOOKS = 50  # a run may have 512
STEPS_WITH_HOOKS = 100


def compare(bench: Bench, what: str, count: int, least: int, cost: Callable[[int], tuple[float, float]]) -> None:
    """A fixed cost would hide growth, so time is also compared beyond that of a run with the `least` of `what`."""
    costs = bench.in_turns({each: partial(cost, each) for each in (least, count, 10 * count)})
    fixed, few, many = ([seconds for seconds, _ in runs] for runs in costs.values())
    _, small, large = ([megabytes for _, megabytes in runs] for runs in costs.values())
    show(f"{count:,} {what}", few, "s")
    show(f"{10 * count:,} {what}", many, "s")
    show("  the ratio of time", ratios(many, few), "times")
    show(f"  the same, beyond a run with {least}", ratios(differences(many, fixed), differences(few, fixed)), "times")
    show("  the ratio of peak memory", ratios(large, small), "times")


def scaling(bench: Bench) -> None:
    heading("Ten times the work, in whole runs of a tiny model")
    thumbnails = photographs(THUMBNAIL_SIZE)
    folders = {
        images: fill_folder(bench.scratch / f"thumbnails-{images}", images, thumbnails)
        for images in (IMAGES_IN_A_BATCH, IMAGES, 10 * IMAGES)
    }

    def cost(images: int, steps: int, **sections: object) -> tuple[float, float]:
        config = bench.config(CONFIGS / "tiny.yaml", data={"train": str(folders[images])}, **sections)
        return cost_of(bench.training(config, steps))

    def of_an_epoch(images: int) -> tuple[float, float]:
        return cost(images, images // IMAGES_IN_A_BATCH, train={"batch_size": IMAGES_IN_A_BATCH})

    def with_hooks(hooks: int) -> tuple[float, float]:
        """Each looks at all gradients in every step."""
        copies = copies_of_hook(bench.stock_hook("nan_check"), hooks, bench.scratch)
        plugins = {name: options | {"watch": "gradients.*"} for name, options in copies.items()}
        return cost(IMAGES, STEPS_WITH_HOOKS, plugins=plugins)

    compare(bench, "images", IMAGES, IMAGES_IN_A_BATCH, of_an_epoch)
    compare(bench, "steps", STEPS, 1, partial(cost, IMAGES))
    compare(bench, "further hooks", HOOKS, 0, with_hooks)
