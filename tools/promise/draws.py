"""Tests the promise as a property: draws.py BUILD FIRST COUNT tries so many seeds, and exits with 1 after any breach.

Each draw is a data set, a config and a fault. The run must be refused before its first step, or finish, or stop with
its work saved and then finish once the fault has been mended. Where a message names a key or a flag, that is applied,
and the same problem may not come back. A run that a hook fails for diverging is sound too, and is counted apart.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from random import Random

from configs import Catalog, draw_config
from data_sets import SOURCES, Images, write_data

FAULTS = ("none", "none", "memory", "disk", "bad image", "signal", "damaged run.json", "moved data")
VOTES_TO_FAIL = ("nan_check: ", "rollback: ", "collapse_check: ")
LONGEST_LINE = 1000
PATIENCE_S = 300
ADVICE = re.compile(r"add --set ([\w.]+)=([\w.]+)|set (\w+\.[\w.]*\w) to (?:at most )?(\w+)")


class Breach(Exception):
    pass


class Draw:
    def __init__(self, build: Path, catalog: Catalog, seed: int, folder: Path) -> None:
        self.random = random = Random(seed)
        self.program = build / "bin/ssl-run"
        self.folder = folder
        self.out = folder / "disk/out"
        self.fault = random.choice(FAULTS)
        self.said = ""
        self.flags: list[str] = []
        source = random.choice(("folder", "list") if self.fault == "bad image" else SOURCES)
        images = Images(random.randint(12, 70), random.randint(3, 19), random.randint(3, 19), random.choice((1, 3)))
        has_test = random.random() < 0.5
        self.config = draw_config(catalog, has_test, random)
        data = self.config.setdefault("data", {})
        data["train"] = str(write_data(self.program, folder / "train", source, images, random))
        if has_test:
            images.count = random.randint(1, 20)
            data["test"] = str(write_data(self.program, folder / "test", random.choice(SOURCES), images, random))
        self.ranks = random.choice((1, 1, 1, 1, 2, 3))
        self.out.parent.mkdir()

    def train(self, *wrapper: str, is_signalled: bool = False) -> int:
        (self.folder / "run.yaml").write_text(json.dumps(self.config))
        command = [*wrapper, str(self.program), "run.yaml", "--out", str(self.out), "--ranks", str(self.ranks)]
        command += self.flags
        variables = {**os.environ, "SSLRUN_HOME": str(self.folder / "home")}
        with (self.folder / "said").open("w+", errors="replace") as said:
            process = subprocess.Popen(
                command, cwd=self.folder, env=variables, stdout=said, stderr=said, process_group=0
            )
            deadline = time.monotonic() + PATIENCE_S
            while process.poll() is None and time.monotonic() < deadline:
                if is_signalled and self.logged_steps() > 0:
                    process.send_signal(signal.SIGTERM)
                    is_signalled = False
                time.sleep(0.002 if is_signalled else 0.02)
            said.seek(0)
            self.said = said.read()
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            raise Breach("it hung")
        if "frame #" in self.said or any(len(line) > LONGEST_LINE for line in self.said.splitlines()):
            raise Breach("a message is not for people")
        return process.returncode

    def logged_steps(self) -> int:
        log = self.out / "metrics.jsonl"
        return log.read_text().count("\n") if log.exists() else 0

    def train_on_a_small_disk(self) -> int:
        """What the run leaves there is then on a large one, in the same place."""
        size = self.random.choice((32, 128, 512, 2048))
        script = f'mount -t tmpfs -o size={size}k none disk || exit; "$@"; status=$?; cp -a disk kept; exit $status'
        status = self.train("unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh")
        (self.folder / "kept").replace(self.folder / "disk")
        return status

    def follow_advice(self, train: Callable[[], int], status: int) -> int:
        """Trains again as the first problem's message says, if that names a key and its value."""
        problem = self.said.partition("error: ")[2].partition("error: ")[0]
        advice = ADVICE.search(problem)
        if status not in (1, 2) or advice is None:
            return status
        key, value = filter(None, advice.groups())
        self.flags += ["--set", f"{key}={value}", "--resume", "auto"]
        status = train()
        if f"error: {problem.splitlines()[0]}\n" in self.said:
            raise Breach(f"it advised {advice[0]!r}, which did not help")
        return status

    def train_with_a_bad_image(self) -> int:
        image = self.random.choice(sorted(self.folder.glob("t*/*/*.png")))
        whole = image.read_bytes()
        image.write_bytes(whole[:-20])
        status = self.train()
        if self.random.random() < 0.5:
            self.fault = "bad image, skipped"
            if status == 1 and not self.has_diverged(status):
                self.require_saved_work()
            status = self.follow_advice(self.train, status)
        image.write_bytes(whole)
        return status

    def train_with_fault(self) -> int:
        if self.fault == "memory":
            capped = partial(self.train, "prlimit", f"--as={self.random.randint(900, 2500) << 20}")
            return self.follow_advice(capped, capped())
        if self.fault == "disk" and can_mount():
            return self.train_on_a_small_disk()
        if self.fault == "bad image":
            return self.train_with_a_bad_image()
        train = partial(self.train, is_signalled=self.fault not in ("none", "disk"))
        status = train()
        return self.follow_advice(train, status) if status == 2 else status

    def has_diverged(self, status: int) -> bool:
        return status == 1 and any(f"error: {vote}" in self.said for vote in VOTES_TO_FAIL)

    def require_saved_work(self) -> None:
        """A full disk can take no save, so there the last checkpoint is all that can be asked for."""
        if (self.fault == "disk" and "No space left" in self.said) or "is not saved, because" in self.said:
            return
        steps = json.loads((self.out / "summary.json").read_text())["steps"]
        if steps > 0 and not (self.out / f"checkpoints/step-{steps}").exists():
            raise Breach(f"its {steps} steps are not saved")

    def change_files(self) -> None:
        if self.fault == "damaged run.json" and (self.out / "checkpoints/last").exists():
            (self.out / "run.json").write_text("{")
        train = Path(self.config["data"]["train"])
        if self.fault == "moved data" and train.is_dir():
            self.config["data"]["train"] = str(train.rename(self.folder / "moved"))

    def judge(self) -> str:
        status = self.train_with_fault()
        if status == 2 and self.logged_steps() == 0 and "error: " in self.said:
            return "refused"
        if status == 0:
            return "finished"
        if self.has_diverged(status):
            return "diverged"
        if status not in (1, 75) or self.fault == "none":
            raise Breach(f"it ended with status {status}")
        self.require_saved_work()
        self.change_files()
        status = self.train()
        if status != 0 and not self.has_diverged(status):
            raise Breach(f"the same command then ended with status {status}")
        return "resumed"


def can_mount() -> bool:
    return (
        subprocess.run(["unshare", "--map-root-user", "--mount", "true"], capture_output=True, check=False).returncode
        == 0
    )


def try_seed(build: Path, catalog: Catalog, seed: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        draw = Draw(build, catalog, seed, Path(folder))
        try:
            return draw.judge()
        except (Breach, FileNotFoundError) as breach:
            print(
                f"seed {seed}, {draw.ranks} ranks, fault {draw.fault}: {breach}",
                json.dumps(draw.config),
                draw.said[-1500:],
                sep="\n",
                flush=True,
            )
            return "breach"


def main() -> None:
    build, first, count = Path(sys.argv[1]).resolve(), int(sys.argv[2]), int(sys.argv[3])
    catalog = Catalog.of_build(build)
    ends: Counter[str] = Counter()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for end in pool.map(lambda seed: try_seed(build, catalog, seed), range(first, first + count)):
            ends[end] += 1
            if ends.total() % 100 == 0:
                print(f"{ends.total()} of {count} draws", file=sys.stderr, flush=True)
    print(", ".join(f"{number} {end}" for end, number in sorted(ends.items())))
    sys.exit(1 if ends["breach"] else 0)


if __name__ == "__main__":
    main()
