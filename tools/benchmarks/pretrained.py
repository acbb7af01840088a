"""Whether configs/continue.yaml pays, on Fashion-MNIST at a size that two cores can afford."""

import json
import sys
from pathlib import Path

from measure import ROOT, Bench, output_of, sets

SMALL = ["data.train=fashion-mnist:train", "data.test=fashion-mnist:test", "data.image_size=56", "data.channels=3"]
SHORT = ["train.max_steps=600", "eval.knn.every_steps=100", "eval.max_images=4000"]
KNN, LINEAR = "knn/top1", "linear/top1"
LEAST_GAIN = {KNN: 0.03, LINEAR: 0.02}
LARGEST_DIP = 0.02


def score(bench: Bench, out: Path, settings: list[str]) -> None:
    print(f"training in {out}", file=sys.stderr)
    output_of(
        bench.command(ROOT / "configs/continue.yaml", "--out", out, "--overwrite", *sets(*SMALL, *SHORT, *settings))
    )
    scores = json.loads((out / "summary.json").read_text())["metrics"]
    lines = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]
    on_the_way = {line["step"]: line[KNN] for line in lines if KNN in line}
    print("kNN by step:", ", ".join(f"{step}: {score:.1%}" for step, score in on_the_way.items()))
    for name in LEAST_GAIN:
        print(f"{name}: {scores['baseline/' + name]:.2%} -> {scores[name]:.2%}")
    if min(on_the_way.values()) < scores["baseline/" + KNN] - LARGEST_DIP:
        sys.exit(f"kNN fell more than {LARGEST_DIP:.0%} below its baseline on the way")
    if small := [name for name, gain in LEAST_GAIN.items() if scores[name] < scores["baseline/" + name] + gain]:
        sys.exit(f"too little was gained by: {', '.join(small)}")
