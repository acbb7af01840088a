"""Scores each config of configs/fashion-mnist against its own untrained trunk, and prints a table in Markdown.

Rows are kept in the output folder, so a later call trains only what is missing or has changed.
"""

import json
import re
import resource
import sys
from pathlib import Path
from typing import Any

from measure import ROOT, Bench, output_of, sets

CONFIGS = ROOT / "configs" / "fashion-mnist"
METHODS = ["simclr", "moco", "byol", "simsiam", "swav", "dino", "barlow_twins", "vicreg", "mae"]
METHODS += ["dinov2", "ibot", "distill", "lejepa", "ijepa", "moco_v3", "nnclr", "deepcluster_v2", "supervised"]
ONE_THREAD = sets("train.threads=1", "data.workers=0")
RAW_PIXELS = 0.843  # the same probe's score on them
LEAST_GAIN = 0.03


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def row_of(bench: Bench, method: str, out: Path, untrained: dict[str, float]) -> dict[str, Any]:
    def ssl_run(*words: str | Path) -> str:
        return output_of(bench.command(*words, *ONE_THREAD))

    config = CONFIGS / f"{method}.yaml"
    run = out / method
    kept = out / f"{method}.json"
    resolved = json.loads(ssl_run("check", config, "--out", run, "--overwrite", "--json"))["config"]
    row: dict[str, Any] = json.loads(kept.read_text()) if kept.exists() else {}
    if row.get("config") == resolved:
        return row
    print(f"training {method} in {run}", file=sys.stderr)
    before = cpu_seconds()
    ssl_run(config, "--out", run, "--overwrite")
    seconds = cpu_seconds() - before
    summary = json.loads((run / "summary.json").read_text())
    # The seed alone decides a trunk's first weights, whatever the method.
    start = "".join(re.findall(r"^(?:seed|data|trunk):.*\n(?: .*\n)*", resolved, re.MULTILINE))
    if start not in untrained:
        scores = json.loads(ssl_run("eval", config, "--set", "eval.knn=off", "--json"))
        untrained[start] = scores["linear/top1"]
    row = {"config": resolved, "cpu_seconds": seconds, "untrained": untrained[start], **summary}
    kept.write_text(json.dumps(row))
    return row


def score(bench: Bench, methods: list[str], out: Path) -> None:
    if unknown := sorted(set(methods) - set(METHODS)):
        sys.exit(f"error: found the method {', '.join(unknown)}, expected some of {', '.join(METHODS)}")
    baselines: dict[str, float] = {}
    rows = {method: row_of(bench, method, out, baselines) for method in methods or METHODS}
    print("| Method | Updates | CPU seconds | Untrained | Linear probe | Gain | kNN |")
    print("|---|---|---|---|---|---|---|")
    short = []
    for method, row in rows.items():
        linear, knn, untrained = row["metrics"]["linear/top1"], row["metrics"]["knn/top1"], row["untrained"]
        print(
            f"| `{method}` | {row['updates']:,} | {row['cpu_seconds']:.0f} | {untrained:.1%} | {linear:.1%} "
            f"| {100 * (linear - untrained):.1f} | {knn:.1%} |"
        )
        if linear < untrained + LEAST_GAIN or ("name: convnet" in row["config"] and linear <= RAW_PIXELS):
            short.append(method)
    if short:
        sys.exit(f"too little was learnt by: {', '.join(short)}")
    probes = {method: row["metrics"]["linear/top1"] for method, row in rows.items()}
    if {"distill", "simclr"} <= probes.keys() and probes["distill"] <= probes["simclr"]:
        sys.exit("distill did not beat simclr, which has the same trunk and as many updates")
