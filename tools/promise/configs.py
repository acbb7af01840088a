"""Draws configs from the keys that the program itself lists. Sizes are small and odd, and most values are valid."""

import contextlib
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

Key = dict[str, Any]
Config = dict[str, Any]

# Their small values would only test this machine's speed.
TIMEOUTS = ("train.timeout_s", "rehearsal.timeout_s")

# The knobs that are no key.
MULTIPLIERS = (
    "loss_weight",
    "image_size",
    "views.strength",
    "views.resized_crop.range",
    "views.color_jitter.p",
    "modules.trunk.lr_scale",
    "modules.head.weight_decay",
)


@dataclass
class Catalog:
    keys: list[Key]
    hooks: dict[str, list[Key]]

    @staticmethod
    def of_build(build: Path) -> "Catalog":
        keys = json.loads(subprocess.check_output([build / "tools/promise/list_keys"]))
        hooks = json.loads(subprocess.check_output([build / "bin/ssl-run", "inspect", "--json"]))
        # The stock hooks in Python each need a tracking server, and `upload` needs a bucket.
        drawn = [hook for hook in hooks if hook["source"] == "stock" and hook["language"] == "native"]
        drawn = [hook for hook in drawn if hook["name"] != "upload"]
        return Catalog(keys, {hook["name"]: hook["options"] for hook in drawn})

    def names(self, section: str) -> list[str]:
        choices: list[str] = next(key["choices"] for key in self.keys if key["name"] == f"{section}.name")
        needs_code = {key["owner"] for key in self.keys if key["name"].startswith(f"{section}.") and key["required"]}
        return [name for name in choices if name not in needs_code]


def draw_number(key: Key, random: Random) -> float:
    low = -10 if key["min"] is None else max(key["min"], -10)
    high = 1e9 if key["max"] is None else key["max"]
    if key["type"] == "i64":
        return random.randint(int(low), int(min(high, low + random.choice((1, 3, 9)))))
    usual = 1.0
    with contextlib.suppress(ValueError):
        usual = float(str(key["default"]).split(",")[0]) or 0.3
    near_usual = min(max(usual * 10 ** random.uniform(-1, 1), low), high)
    value: float = random.choice((near_usual, near_usual, low, high if high <= 10 else near_usual))
    return value


def draw_value(key: Key, random: Random) -> object:
    """None for a key whose values cannot be known, such as a path."""
    if key["type"] == "bool":
        return random.random() < 0.5
    if key["type"] not in ("i64", "f64"):
        return random.choice(key["choices"]) if key["choices"] else None
    if key.get("items"):
        return sorted(draw_number(key, random) for _ in range(key["items"]))
    return draw_number(key, random)


def put(config: Config, path: str, value: object) -> None:
    *sections, name = path.split(".")
    for section in sections:
        config = config.setdefault(section, {})
    config[name] = value


def draw_view(catalog: Catalog, random: Random) -> list[Config]:
    operations: Config = {}
    for key in catalog.keys:
        if key["name"].startswith("method.views.*.") and ".python." not in key["name"]:
            path = key["name"].removeprefix("method.views.*.")
            operations.setdefault(path.split(".")[0], {})
            if random.random() < 0.2:
                put(operations, path, draw_value(key, random))
    return [{name: options} for name, options in operations.items() if random.random() < 0.4]


def draw_hooks(catalog: Catalog, knobs: list[str], random: Random) -> Config:
    plugins: Config = {}
    for name in random.sample(sorted(catalog.hooks), random.randint(0, 4)):
        plugins[name] = {}
        for option in catalog.hooks[name]:
            value = (
                random.choice(knobs)
                if option["type"] == "knob" and not option["choices"]
                else draw_value(option, random)
            )
            if value is not None and random.random() < 0.4:
                plugins[name][option["name"]] = value
    if "time_limit" in plugins:
        plugins["time_limit"]["limit"] = "1h"
    if "notify" in plugins:
        plugins["notify"] = {"url": "http://localhost/", "when": []}  # so nothing is sent
    return plugins


def draw_config(catalog: Catalog, has_test: bool, random: Random) -> Config:
    config: Config = {
        section: {"name": random.choice(catalog.names(section))} for section in ("method", "trunk", "optimizer")
    }
    owners = ["", *(section["name"] for section in config.values())]
    keys = [key for key in catalog.keys if key["owner"] in owners and not key["name"].endswith(".name")]
    for key in keys:
        if "*" in key["name"] or key["name"] in TIMEOUTS or (key["name"].startswith("eval.") and not has_test):
            continue
        # The sizes of a model are always drawn, since their defaults would be slow.
        if (key["fixed"] or random.random() < 0.15) and (value := draw_value(key, random)) is not None:
            put(config, key["name"], value)
    for section, stem in (("trunk", ""), ("method", "decoder_"), ("method", "predictor_")):
        if f"{stem}heads" in config[section] and random.random() < 0.9:
            config[section][f"{stem}width"] *= config[section][f"{stem}heads"]
    if "patch_size" in config["trunk"] and random.random() < 0.9:
        put(config, "data.image_size", config["trunk"]["patch_size"] * random.randint(2, 4))
    accumulate = random.choice((1, 1, 2, 3))
    for name, number in (("accumulate", accumulate), ("batch_size", accumulate * random.randint(2, 7)), ("threads", 1)):
        put(config, f"train.{name}", number)
    put(config, "train.epochs", random.randint(1, 4))
    if random.random() < 0.3:
        config["method"]["views"] = [draw_view(catalog, random), draw_view(catalog, random)]
    if random.random() < 0.2:
        attribute = random.choice([key for key in keys if key["name"].startswith("modules.*.")])
        config["modules"] = {
            random.choice(("trunk", "head", "*.bias")): {
                attribute["name"].split(".")[-1]: draw_value(attribute, random)
            }
        }
    knobs = [key["name"].split(".")[-1] for key in keys if key["knob"]]
    config["plugins"] = draw_hooks(catalog, [*knobs, *random.sample(MULTIPLIERS, 3)], random)
    return config
