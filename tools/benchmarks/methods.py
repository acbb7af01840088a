"""Scores each config of configs/fashion-mnist against its own untrained trunk, and prints a table in Markdown.

Rows are kept in the output folder, so a later call trains only what is missing or has changed.
"""

import argparse
import json
import re
import resource
import subprocess
import sys
from pathlib import Path
from typing import Any

CONFIGS = Path(__file__).resolve().parents[2] / "configs" / "fashion-mnist"
METHODS = ["simclr", "moco", "byol", "simsiam", "swav", "dino", "barlow_twins", "vicreg", "mae"]
ONE_THREAD = ["--set", "train.threads=1", "--set", "data.workers=0"]
RAW_PIXELS = 0.843  # the same probe's score on them
LEAST_GAIN = 0.03


def output_of(*command: str | Path) -> str:
    return subprocess.run([*command, *ONE_THREAD], check=True, stdout=subprocess.PIPE, text=True).stdout


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(program: Path, method: str, out: Path, untrained: dict[str, float]) -> dict[str, Any]:
    config = CONFIGS / f"{method}.yaml"
    run = out / method
    kept = out / f"{method}.json"
    resolved = json.loads(output_of(program, "check", config, "--out", run, "--overwrite", "--json"))["config"]
    row: dict[str, Any] = json.loads(kept.read_text()) if kept.exists() else {}
    if row.get("config") == resolved:
        return row
    before = cpu_seconds()
    output_of(program, config, "--out", run, "--overwrite")
    seconds = cpu_seconds() - before
    summary = json.loads((run / "summary.json").read_text())
    # The seed alone decides a trunk's first weights, whatever the method.
    start = "".join(re.findall(r"^(?:seed|data|trunk):.*\n(?: .*\n)*", resolved, re.MULTILINE))
    if start not in untrained:
        scores = json.loads(output_of(program, "eval", config, "--set", "eval.knn=off", "--json"))
        untrained[start] = scores["linear/top1"]
    row = {"config": resolved, "cpu_seconds": seconds, "untrained": untrained[start], **summary}
    kept.write_text(json.dumps(row))
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", metavar="METHOD", default=METHODS)
    parser.add_argument("--program", type=Path, required=True)
    parser.add_argument("--out", type=Path, default=Path("runs/methods"))
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.methods) - set(METHODS)):
        parser.error(f"found {', '.join(unknown)}, expected some of {', '.join(METHODS)}")

    baselines: dict[str, float] = {}
    rows = {method: measure(arguments.program, method, arguments.out, baselines) for method in arguments.methods}
    print("| Method | Updates | CPU seconds | Untrained | Linear probe | Gain | kNN |")
    print("|---|---|---|---|---|---|---|")
    short = []
    for method, row in rows.items():
        linear, knn, untrained = row["metrics"]["linear/top1"], row["metrics"]["knn/top1"], row["untrained"]
        print(
            f"| `{method}` | {row['updates']:,} | {row['cpu_seconds']:.0f} | {untrained:.1%} | {linear:.1%} "
            f"| {100 * (linear - untrained):.1f} | {knn:.1%} |"
        )
        if linear < untrained + LEAST_GAIN or (method != "mae" and linear <= RAW_PIXELS):
            short.append(method)
    if short:
        print(f"too little was learnt by: {', '.join(short)}", file=sys.stderr)
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
