"""The upload hook, and a run that goes on from its bucket on another machine."""

import json
import re
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
from containers import samples, write_folder
from servers import KEY_ID, SECRET, free_port
from support import PROGRAM, curve, sets, ssl_run, tiny_config

FROZEN = Path(__file__).parent / "v3"
LARGE = "method={name: simclr, hidden_size: 16384, output_size: 128}"  # optimizer.safetensors then has two parts


@pytest.fixture(autouse=True)
def images(proxy):
    write_folder("images", samples())


class Place:
    """s3://BUCKET/runs/a, and the commands of a run of 12 steps that is copied there."""

    def __init__(self, minio, folder=None):
        self.client = minio.client
        self.bucket = minio.bucket(folder)
        self.url = f"s3://{self.bucket}/runs/a"

    def names(self):
        found = self.client.list_objects_v2(Bucket=self.bucket).get("Contents", [])
        return sorted(each["Key"].removeprefix("runs/a/") for each in found)

    def read(self, name):
        return self.client.get_object(Bucket=self.bucket, Key=f"runs/a/{name}")["Body"].read()

    def write(self, name, data):
        self.client.put_object(Bucket=self.bucket, Key=f"runs/a/{name}", Body=data)

    def index(self):
        return json.loads(self.read("upload.json"))

    def steps(self):
        return [int(name.split("-")[1]) for name in self.index()["checkpoints"]]

    def folders(self):
        return {name.split("/")[1] for name in self.names() if name.startswith("checkpoints/")}

    def open_uploads(self):
        return self.client.list_multipart_uploads(Bucket=self.bucket).get("Uploads", [])

    def words(self, out, *settings, flags=("--no-rehearsal",)):
        return command(out, f"plugins.upload.to={self.url}", *settings, flags=flags)

    def run(self, out, *settings, flags=("--no-rehearsal",), status=0):
        return ssl_run(*self.words(out, *settings, flags=flags), status=status)

    def start(self, out, *settings, flags=("--no-rehearsal",)):
        words = [PROGRAM, *self.words(out, *settings, flags=flags)]
        return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@pytest.fixture
def place(minio):
    return Place(minio)


def command(out, *settings, flags=("--no-rehearsal",)):
    return [tiny_config(), "--out", out, *flags, *sets("data.train=images", "train.epochs=3", *settings)]


def weights(out):
    return Path(out, "checkpoints/last/model.safetensors").read_bytes()


def assert_ends_as_unbroken(out, *settings, flags=("--no-rehearsal",)):
    ssl_run(*command("unbroken", *settings, flags=flags))
    assert curve(out) == curve("unbroken")
    assert weights(out) == weights("unbroken")


def wait_until(holds, run):
    while not holds():
        assert run.poll() is None, run.stdout.read()
        time.sleep(0.02)


def kill_at(place, proxy, is_the_moment, *settings, flags=("--no-rehearsal",)):
    """Kills a run in the folder `first` when it sends a certain request, which is dropped."""
    reached = threading.Event()

    def spoil(number, handler):
        if is_the_moment(handler):
            reached.set()
        return "drop" if reached.is_set() else None

    proxy.spoil = spoil
    with place.start("first", *settings, flags=flags) as run:
        wait_until(reached.is_set, run)
        run.kill()
    proxy.spoil = lambda number, handler: None


def leave_unfinished(place, *settings, flags=("--no-rehearsal",)):
    """The bucket as a lost machine leaves it: with steps 8 and 4 of 12."""
    place.run("first", *settings, flags=flags)
    index = place.index()
    index["unfinished"] = [index["checkpoints"].pop(0)]
    del index["files"]["summary.json"]
    place.write("upload.json", json.dumps(index))
    assert place.steps() == [8, 4]


def test_the_newest_checkpoints_the_best_and_the_results_are_copied_without_a_secret(place):
    settings = ["plugins.upload.keep=2", "plugins.checkpoint={every_steps: 1, monitor: lr, mode: max}"]
    printed = place.run("run", *settings, flags=["--plugins", "report,tensorboard"])
    best = Path("run/checkpoints/best").readlink().name
    assert place.steps() == [12, 11, int(best.split("-")[1])]
    assert place.folders() == set(place.index()["checkpoints"])
    for name in ("config.yaml", "metrics.jsonl", "report.html", "run.json"):
        assert place.read(name) == Path("run", name).read_bytes()
    assert any(name.startswith("tensorboard/") for name in place.names())
    assert json.loads(place.read("summary.json"))["status"] == "finished"
    assert place.index()["run"] == json.loads(place.read("run.json"))["id"]
    assert "warning" not in printed
    assert not place.open_uploads()
    for text in [printed.encode(), *map(place.read, place.names())]:
        assert SECRET.encode() not in text
        assert KEY_ID.encode() not in text

    assert "nothing to do" in place.run("new", *settings, flags=["--plugins", "report,tensorboard", "--resume", "auto"])
    assert Path("new/checkpoints/best").readlink().name == best
    assert weights("new") == weights("run")
    ssl_run("export", "new", "--to", "trunk.safetensors")


def test_a_check_and_a_failed_rehearsal_leave_nothing(place):
    ssl_run("check", *place.words("run", flags=()))
    assert "cannot be copied" in place.run("run", "plugins.upload.also=[../up]", flags=(), status=2)
    assert not place.names()
    assert not place.open_uploads()


def test_after_a_kill_between_two_parts_the_same_command_goes_on_elsewhere(place, proxy):
    settings = [LARGE, "train.epochs=2", "plugins.upload.keep=0"]
    seen = []

    def is_second_part_of_second_checkpoint(handler):
        if "optimizer.safetensors?partNumber=2" in handler.path:
            seen.append(handler.path)
        return len(seen) == 2

    kill_at(place, proxy, is_second_part_of_second_checkpoint, *settings)
    assert place.steps() == [4]
    assert place.open_uploads()
    assert "step 4 is to be downloaded" in ssl_run("check", *place.words("second", *settings, flags=()))
    assert not Path("second").exists()
    assert "resuming after step 4" in place.run("second", *settings)
    assert_ends_as_unbroken("second", *settings[:2])
    assert place.steps() == [8, 4]
    assert place.folders() == set(place.index()["checkpoints"])
    assert not place.open_uploads()


def test_a_kill_before_the_first_checkpoint_is_whole_starts_again_elsewhere(place, proxy):
    kill_at(place, proxy, lambda handler: "model.safetensors" in handler.path)
    assert place.steps() == []
    assert "resuming" not in place.run("second")
    assert place.steps() == [12, 8, 4]
    assert place.folders() == set(place.index()["checkpoints"])


def test_cut_connections_errors_and_spoilt_bodies_change_nothing(place, proxy):
    faults = {1: "drop", 3: 503, 5: "cut", 7: 500}
    joins = []

    def spoil(number, handler):
        if handler.command == "POST" and "uploadId" in handler.path:
            joins.append(number)
            return {1: 200, 2: "cut"}.get(len(joins))  # a 200 without a result, and then an answer that is lost
        if number % 11 == 9 and handler.command == "PUT":
            handler.body = b"?" + handler.body[1:]
        return faults.get(number % 11)

    proxy.spoil = spoil
    settings = [LARGE, "train.epochs=1"]
    assert "warning" not in place.run("first", *settings)
    assert len(joins) >= 3
    place.run("second", *settings, flags=["--resume", place.url])
    assert weights("second") == weights("first")
    assert curve("second") == curve("first")


def test_a_signal_waits_for_its_checkpoint_and_a_machine_that_is_behind_catches_up(place):
    settings = ["train.epochs=100", "plugins.checkpoint.every_epochs=0"]
    reached = 0
    for out in ("first", "second"):
        with place.start(out, *settings) as run:
            metrics = Path(out, "metrics.jsonl")
            wait_until(lambda file=metrics, least=reached: file.exists() and file.read_text().count("\n") > least, run)
            run.send_signal(signal.SIGTERM)
            assert run.wait() == 75
        reached = len(curve(out))
        assert place.steps()[0] == reached
        assert json.loads(place.read("summary.json"))["status"] == "interrupted"
    assert f"resuming after step {reached} " in place.run("first", *settings)
    assert_ends_as_unbroken("first", *settings)


def test_training_and_pruning_go_on_while_an_upload_hangs(place, proxy):
    held, go = [], threading.Event()
    forward = proxy.answer

    def answer(handler):
        if "checkpoint.json" in handler.path and not held:
            held.append(re.search(r"step-\d+", handler.path)[0])
            go.wait()
        return forward(handler)

    proxy.answer = answer
    settings = ["train.epochs=100", "plugins.checkpoint.keep=1", "plugins.upload.keep=0"]
    with place.start("run", *settings) as run:
        try:
            wait_until(lambda: [each.name for each in Path("run").glob("checkpoints/step-*")] == ["step-400"], run)
        finally:
            go.set()
        assert "warning" not in run.stdout.read()
    assert held != ["step-400"]
    assert place.steps() == [400, int(held[0].split("-")[1])]


@pytest.mark.parametrize("fault", ["drop", 403])
def test_a_bucket_that_fails_only_warns_and_gets_the_end_later(place, proxy, fault):
    proxy.spoil = lambda number, handler: fault if "model.safetensors" in handler.path else None
    settings = ["plugins.upload.wait_s=1", "plugins.tensorboard=on"]
    printed = place.run("run", *settings)
    assert f"has not reached {place.url}" in printed
    assert len(curve("run")) == 12
    assert place.steps() == []
    proxy.spoil = lambda number, handler: None
    assert "has now been copied" in place.run("run", *settings, flags=["--resume", "auto"])
    assert place.steps() == [12, 8, 4]
    assert any(name.startswith("tensorboard/") for name in place.names())
    assert place.read("summary.json") == Path("run/summary.json").read_bytes()


def test_a_wrong_address_key_or_permission_is_refused_at_start_up(place, minio, monkeypatch):
    def refusal(url):
        printed = ssl_run(*command("run", f"plugins.upload.to={url}"), status=2)
        assert not Path("run").exists()
        return printed

    assert "has no bucket 'absent'" in refusal("s3://absent/a")
    for url in ("runs/a", "gs://bucket/a", "s3://", f"{place.url}/../b", f"{place.url}//b"):
        assert "expected s3://BUCKET/PATH" in refusal(url)
    assert "hush" not in refusal("s3://key:hush@bucket/a")
    assert "hush" not in ssl_run(*command("run", flags=["--resume", "s3://key:hush@bucket/a"]), status=2)
    assert "no whole checkpoint" in ssl_run(*command("run", flags=["--resume", place.url]), status=2)

    reading = {"Effect": "Allow", "Action": ["s3:GetObject", "s3:ListBucket"], "Resource": ["arn:aws:s3:::*"]}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [reading]})
    role = minio.client_of("sts").assume_role(
        RoleArn="arn:minio:iam:::role/reader", RoleSessionName="reader", Policy=policy
    )
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "does not accept the credentials" in refusal(place.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", role["Credentials"]["AccessKeyId"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", role["Credentials"]["SecretAccessKey"])
    monkeypatch.setenv("AWS_SESSION_TOKEN", role["Credentials"]["SessionToken"])
    assert "s3:PutObject" in refusal(place.url)


def test_a_bucket_that_is_out_of_reach_at_start_up_never_means_a_fresh_start(place, proxy):
    place.run("first")
    proxy.spoil = lambda number, handler: "drop"
    assert "cannot be reached" in place.run("second", status=2)
    assert "cannot be reached" in place.run("first", status=75)


def test_what_is_not_this_runs_is_never_touched(place, minio):
    taken = Place(minio)
    taken.write("notes.txt", b"mine")
    assert "notes.txt" in taken.run("run", status=2)

    leave_unfinished(place)
    before = place.index()
    assert "seed: 0 -> 1" in place.run("other", "seed=1", status=2)
    assert "optimizer.lr" in place.run("other", "optimizer.lr=0.5", flags=["--resume", "auto"], status=2)
    assert "holds another run" in place.run("other", flags=["--overwrite"], status=2)
    assert "holds another run" in place.run("first", flags=["--overwrite"], status=2)
    assert not Path("other").exists()
    assert place.index() == before

    mine = ["report.html", "checkpoints/step-1-0123456789ab/model.safetensors"]
    for name in mine:
        place.write(name, b"mine")
    printed = place.run("second", "plugins.upload.keep=1", flags=["--resume", place.url, "--plugins", "report"])
    assert "report.html is not this run's" in printed
    assert place.steps() == [12]
    assert [place.read(name) for name in mine] == [b"mine", b"mine"]


def test_a_run_stops_writing_once_another_process_has_taken_over(place, proxy):
    def spoil(number, handler):
        if "hooks.safetensors" in handler.path:
            place.write("upload.json", json.dumps(place.index() | {"writer": "later"}))

    proxy.spoil = spoil
    assert "taken over" in place.run("run")
    assert place.steps() == []


def test_resume_names_a_bucket_with_or_without_the_hook(place, minio):
    leave_unfinished(place)
    ssl_run(*command("plain", flags=["--resume", place.url]))
    assert_ends_as_unbroken("plain")
    assert "holds another run" in ssl_run(*command("unbroken", flags=["--resume", place.url]), status=2)

    other = Place(minio)
    assert "resuming after step 8" in other.run("moved", flags=["--resume", place.url])
    assert "nothing to do" in other.run("moved-again", flags=["--resume", place.url])
    assert (place.steps(), other.steps()) == ([8, 4], [12, 8])


def test_going_back_to_a_checkpoint_drops_the_later_ones_from_the_bucket(place):
    place.run("run")
    place.run("run", "train.epochs=2", flags=["--no-rehearsal", "--resume", "run/checkpoints/step-4"])
    assert place.steps() == [8, 4]
    assert place.read(f"checkpoints/{place.index()['checkpoints'][0]}/model.safetensors") == weights("run")
    assert place.folders() == set(place.index()["checkpoints"])


def fall_behind(place):
    """The folder `stale` has step 4, and the bucket step 12."""
    place.run("stale", "train.epochs=1")
    place.run("further", flags=["--no-rehearsal", "--resume", place.url])


@pytest.mark.parametrize("record", [lambda text: text.replace('"attempt": 1', '"attempt": 7'), lambda text: ""])
def test_a_folder_that_is_out_of_date_catches_up_whatever_its_record_says(place, record):
    fall_behind(place)
    Path("stale/run.json").write_text(record(Path("stale/run.json").read_text()))
    place.run("stale", flags=["--no-rehearsal", "--resume", "auto"])
    assert place.steps() == [12, 8, 4]
    assert weights("stale") == weights("further")
    assert len(curve("stale/previous-1")) == 4


def test_a_folder_that_is_out_of_date_catches_up_with_the_bucket_that_resume_names(place):
    fall_behind(place)
    assert "resuming after step 12" in ssl_run(*command("stale", "train.epochs=4", flags=["--resume", place.url]))


def test_a_damaged_local_checkpoint_is_replaced_by_the_buckets(place):
    place.run("run")
    Path("run/checkpoints/last/model.safetensors").write_bytes(weights("run")[:-1] + b"?")
    assert "resuming after step 12" in place.run("run", "train.epochs=4", flags=["--no-rehearsal", "--resume", "auto"])


def test_a_checkpoint_that_comes_while_the_run_starts_is_not_deleted(place, proxy):
    leave_unfinished(place)
    later = "step-99-0123456789ab"

    def spoil(number, handler):
        if handler.command == "POST" and later not in place.index()["checkpoints"]:
            place.write(
                "upload.json", json.dumps(place.index() | {"checkpoints": [later, *place.index()["checkpoints"]]})
            )
            proxy.spoil = lambda number, handler: None

    proxy.spoil = spoil
    assert "later checkpoints from another machine" in place.run("second")
    assert place.steps() == [99, 12, 8, 4]


def test_a_folder_does_not_undo_what_another_machine_has_gone_back_from(place):
    place.run("first")
    shutil.copytree("first", "second", symlinks=True)
    back = ["--no-rehearsal", "--resume", "second/checkpoints/step-4"]
    place.run("second", "train.epochs=2", "optimizer.lr=0.001", flags=back)
    said = place.run("first", "train.epochs=4", flags=["--resume", "auto"], status=2)
    assert "as another machine went on with it" in said
    assert place.steps() == [8, 4]


def test_a_flag_that_starts_anew_takes_effect_only_on_the_first_machine(place):
    flags = ["--overwrite", "--no-rehearsal"]
    leave_unfinished(place, flags=flags)
    assert "resuming after step 8" in place.run("second", flags=flags)
    assert "holds another run" in place.run("third", flags=flags, status=2)


def test_resume_with_the_address_applies_a_changed_config(place):
    place.run("first")
    assert "resuming after step 12" in place.run("second", "train.epochs=4", flags=["--resume", place.url])
    assert place.steps() == [16, 12, 8]


def test_without_the_permission_to_delete_old_checkpoints_stay(place, proxy):
    proxy.spoil = lambda number, handler: 403 if handler.command == "DELETE" else None
    leave_unfinished(place)
    printed = place.run("second", "plugins.upload.keep=1", flags=["--resume", place.url])
    assert "old files stay" in printed
    assert f"the run is in {place.url}" in printed
    assert place.steps() == [12]


def test_a_damaged_checkpoint_gives_way_to_the_one_before(place):
    leave_unfinished(place)
    newest, older = (f"checkpoints/{name}/model.safetensors" for name in place.index()["checkpoints"])
    sound = place.read(older)
    for name in (newest, older):
        place.write(name, place.read(name)[:-1] + b"?")
    assert "does not match its checksum" in place.run("second", status=2)
    assert not list(Path("second").glob("[!.]*"))
    place.write(older, sound)
    place.write("metrics.jsonl", b"spoilt")
    printed = place.run("second")
    assert "resuming after step 4" in printed
    assert "metrics.jsonl is missing or damaged" in printed
    assert weights("second") == weights("first")


def test_names_in_the_index_cannot_lead_out_of_the_folder(place):
    leave_unfinished(place)
    index = place.index()
    for change in (
        *({"files": {name: "sha256:0"}} for name in ("../up", "/up", "a/../../up", ".lock", "checkpoints/last", "")),
        {"checkpoints": ["../step-8-0123456789ab"]},
        {"checkpoints": ["step-8-../../../../"]},
        {"unfinished": ["../../b"]},
        {"labels": {"../up": index["checkpoints"][0]}},
    ):
        place.write("upload.json", json.dumps(index | change))
        assert "upload.json is damaged" in place.run("second", status=2), change
    place.write("upload.json", json.dumps({"format": 2}))
    assert "upgrade ssl-run" in place.run("second", status=2)
    assert not Path("second").exists()


def test_sharded_ranks_go_on_from_the_bucket(place):
    flags = ["--ranks", "2", "--no-rehearsal"]
    leave_unfinished(place, "train.parallel=shard", flags=flags)
    assert "resuming after step 8" in place.run("second", "train.parallel=shard", flags=flags)
    assert (curve("second"), weights("second")) == (curve("first"), weights("first"))
    assert place.steps() == [12, 8, 4]


@pytest.mark.parametrize("folders", [("shared", "shared"), ("node-0", "node-1")])
def test_ranks_that_another_launcher_starts_go_on_from_the_bucket(place, monkeypatch, folders):
    leave_unfinished(place, flags=["--ranks", "2", "--no-rehearsal"])
    for name, value in {"WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}.items():
        monkeypatch.setenv(name, str(value))
    ranks = []
    for rank, out in enumerate(folders):
        monkeypatch.setenv("RANK", str(rank))
        ranks.append(place.start(out))
    printed = "".join(rank.communicate()[0] for rank in ranks)
    assert [rank.returncode for rank in ranks] == [0, 0], printed
    assert printed.count("downloading") == len(set(folders))
    assert (curve(folders[0]), weights(folders[0])) == (curve("first"), weights("first"))


def test_the_frozen_upload_goes_on(minio):
    shutil.copytree(FROZEN / "uploaded", "bucket/runs/a")
    place = Place(minio, "bucket")
    expected = json.loads((FROZEN / "uploaded.json").read_text())
    printed = ssl_run(FROZEN / "uploaded.yaml", "--out", "run", "--resume", place.url)
    assert f"resuming after step {expected['step']} " in printed
    assert "damaged" not in printed
    assert curve("run")[: len(expected["losses"])] == pytest.approx(expected["losses"], rel=1e-3)
