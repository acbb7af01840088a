"""Data in a bucket, on a web server and on the hub."""

import base64
import json
import signal
import ssl
import subprocess
import threading
from pathlib import Path

import pytest
from containers import losses, refusal, samples, train, write_folder, write_parquet, write_shards, write_zip
from servers import KEY_ID, SECRET, free_port, hub_of, web_server
from support import PROGRAM, curve, scan, sets, ssl_run, tiny_config

ITEMS = samples()
MANY = samples(256)
SMALL_CACHE = "data.cache.size_gb=0.00045"  # a quarter of MANY's shards


pytestmark = pytest.mark.usefixtures("proxy")


@pytest.fixture
def no_keys(proxy, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")


def write_all(folder):
    write_folder(f"{folder}/images", ITEMS)
    write_zip(f"{folder}/all +&é.zip", ITEMS)
    write_parquet(f"{folder}/all.parquet", ITEMS)
    write_shards(f"{folder}/plain", ITEMS, 4)
    write_shards(f"{folder}/packed", ITEMS, 4, "gz")
    ssl_run("data", "pack", f"{folder}/images", "--to", f"{folder}/all.packed")
    return folder


def home_file(name, text):
    Path("home", name).parent.mkdir(parents=True, exist_ok=True)
    Path("home", name).write_text(text)
    return Path("home", name).resolve()


def fail_once_training(proxy, fault, out="run"):
    def has_trained():
        return Path(out, "metrics.jsonl").exists() and Path(out, "metrics.jsonl").read_text().count("\n") > 3

    proxy.spoil = lambda number, handler: fault if has_trained() else None


def test_every_container_in_a_bucket_trains_to_the_losses_of_the_folder(minio):
    bucket = minio.bucket(write_all("data"))
    expected = losses("data/images")
    for name in (
        "images",
        "all +&é.zip",
        "all.parquet",
        "plain/{000..003}.tar",
        "packed/",
        "plain/*.tar",
        "all.packed",
    ):
        assert losses(f"s3://{bucket}/{name}") == expected, name


def test_a_listing_of_several_pages_gives_the_same_data_as_the_folder(minio, proxy):
    items = [(label, f"{name[:-4]} +%ü.png", data) for label, name, data in samples(1100, 2)]
    found = scan(f"s3://{minio.bucket(write_folder('folder', items))}")
    assert any("continuation-token" in path for path, _ in proxy.requests)
    expected = scan("folder")
    assert [found[key] for key in ("identity", "classes", "mean")] == [
        expected[key] for key in ("identity", "classes", "mean")
    ]


def test_a_second_run_downloads_nothing_and_sees_an_object_that_was_replaced(minio, proxy):
    bucket = minio.bucket(write_shards("shards", MANY, 2))
    before = scan(f"s3://{bucket}")
    proxy.sent = 0
    assert scan(f"s3://{bucket}") == before
    assert proxy.sent < 30_000
    minio.client.put_object(Bucket=bucket, Key="001.tar", Body=Path("shards/000.tar").read_bytes())
    assert scan(f"s3://{bucket}")["classes"] == [{"name": "cat", "images": 256}]


def test_cut_connections_slow_replies_and_errors_change_no_loss(minio, proxy):
    bucket = minio.bucket(write_all("data"))
    expected = losses("data/images")
    faults = ["cut", None, 503, "drop", None, 500, "slow", 429, None, None, None]
    proxy.spoil = lambda number, handler: faults[number % len(faults)]
    for name in ("images", "all.parquet", "plain", "packed"):
        assert losses(f"s3://{bucket}/{name}") == expected, name


@pytest.mark.parametrize("settings", [(), ("data.shuffle_buffer=16",)])
def test_data_larger_than_the_cache_gives_the_same_losses_and_the_cache_stays_bounded(minio, proxy, settings):
    bucket = minio.bucket(write_shards("shards", MANY, 32))
    sizes = []

    def measure(number, handler):
        listed = subprocess.run(["du", "-sb", "cache/streams/images"], capture_output=True, text=True, check=False)
        sizes.append(int(listed.stdout.split()[0]) if listed.stdout else 0)

    proxy.spoil = measure
    assert losses(f"s3://{bucket}", SMALL_CACHE, *settings) == losses("shards", *settings)
    assert 200_000 < max(sizes) < 480_000  # with the folder itself


def test_a_shuffle_buffer_downloads_each_shard_about_once_an_epoch(minio, proxy):
    bucket = minio.bucket(write_shards("shards", MANY, 32, "gz"))
    train(f"s3://{bucket}", SMALL_CACHE, "data.shuffle_buffer=16", "train.epochs=1")
    proxy.sent = 0
    train(f"s3://{bucket}", SMALL_CACHE, "data.shuffle_buffer=16", "train.epochs=10")
    all_shards = sum(file.stat().st_size for file in Path("shards").iterdir())
    assert 5 * all_shards < proxy.sent < 20 * all_shards


def test_two_ranks_that_share_a_small_cache_get_the_batches_of_one(minio):
    data = f"s3://{minio.bucket(write_shards('shards', MANY, 32, 'gz'))}"
    settings = (SMALL_CACHE, "data.shuffle_buffer=16", "train.epochs=1")
    two = losses(data, *settings, words=("--ranks", 2))
    assert two[:8] == pytest.approx(losses(data, *settings)[:8], rel=1e-3)


@pytest.mark.parametrize(("fault", "ranks"), [(503, 1), ("drop", 2)])
def test_a_long_outage_saves_and_ends_with_75_and_the_run_goes_on_exactly(minio, proxy, fault, ranks):
    data = f"s3://{minio.bucket(write_shards('shards', MANY, 32))}"
    words = ("--ranks", ranks)
    fail_once_training(proxy, fault)
    said = train(data, SMALL_CACHE, "data.retry_s=1", "data.on_bad_image=skip", out="run", status=75, words=words)
    assert "cannot be reached" in said
    assert "skipping" not in said
    assert [file.name for file in Path("run/checkpoints").glob("step-*")][-1].endswith(str(len(curve("run"))))
    assert "the run is safe" in train(
        data, "data.retry_s=1", "data.on_bad_image=skip", out="run", status=75, words=words
    )
    proxy.spoil = lambda number, handler: None
    train(data, "data.on_bad_image=skip", out="run", words=words)
    assert curve("run") == losses("shards", words=words)


def test_a_wait_that_the_other_ranks_would_take_for_a_hang_is_refused(minio):
    data = f"s3://{minio.bucket(write_shards('shards', ITEMS, 2))}"
    assert "raise train.timeout_s" in train(data, "data.retry_s=600", status=2, words=("--ranks", 2))


def test_a_short_outage_is_waited_out(minio, proxy):
    data = f"s3://{minio.bucket(write_shards('shards', MANY, 32))}"
    fail_once_training(proxy, "drop")
    fail, failed = proxy.spoil, []

    def spoil(number, handler):
        if not failed and fail(number, handler):
            failed.append(threading.Timer(2, lambda: setattr(proxy, "spoil", lambda number, handler: None)))
            failed[0].start()
        return "drop" if failed else None

    proxy.spoil = spoil
    train(data, SMALL_CACHE, out="run")
    assert failed
    assert curve("run") == losses("shards")


def test_a_signal_while_the_service_is_silent_ends_the_wait(minio, proxy):
    data = f"s3://{minio.bucket(write_shards('shards', MANY, 32))}"
    fail_once_training(proxy, "stall")
    stall, has_stalled = proxy.spoil, threading.Event()
    proxy.spoil = lambda number, handler: stall(number, handler) and (has_stalled.set() or "stall")
    words = [PROGRAM, tiny_config(), "--out", "run", *sets(f"data.train={data}", SMALL_CACHE, "train.epochs=99")]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        has_stalled.wait()
        count = -1
        while count != (count := len(proxy.requests)):
            threading.Event().wait(1)
        run.send_signal(signal.SIGTERM)
        said = run.communicate()[1]
    assert run.returncode == 75
    assert "Timeout was reached" not in said
    assert list(Path("run/checkpoints").glob("step-*"))


def test_a_download_that_advances_is_never_given_up(minio, proxy):
    data = f"s3://{minio.bucket(write_shards('shards', ITEMS, 1))}/000.tar"
    forward = proxy.answer

    def in_pieces(handler):
        first, last = map(int, handler.headers["Range"].removeprefix("bytes=").split("-"))
        status, headers, body = forward(handler)
        return status, headers, body[:9000] if status == 206 and last - first > 9000 else body

    proxy.answer = in_pieces
    assert scan(data, "data.retry_s=0.2")["good"] == 32


def test_an_archived_object_and_a_lost_permission_are_refused_despite_the_cache(minio, proxy):
    data = f"s3://{minio.bucket(write_folder('folder', ITEMS))}"
    scan(data)
    forward = proxy.answer

    def with_one_archived(handler):
        if handler.path.endswith("00031.png"):
            return 403, {}, b"<Error><Code>InvalidObjectState</Code></Error>"
        status, headers, body = forward(handler)
        return status, headers, b"GLACIER".join(body.rsplit(b"STANDARD", 1))

    proxy.answer = with_one_archived
    assert "00031.png: it is archived" in refusal(data)
    proxy.spoil = lambda number, handler: None if "list-type" in handler.path else 403
    assert "lack the permission" in refusal(data)


def test_a_signal_during_an_outage_saves_without_waiting_for_its_end(minio, proxy):
    data = f"s3://{minio.bucket(write_shards('shards', MANY, 32))}"
    fail_once_training(proxy, 503)
    words = [PROGRAM, tiny_config(), "--out", "run", *sets(f"data.train={data}", SMALL_CACHE, "data.retry_s=5000")]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        assert any("trying again for up to" in line for line in run.stderr)
        run.send_signal(signal.SIGTERM)
        run.communicate()
    assert run.returncode == 75
    assert list(Path("run/checkpoints").glob("step-*"))


def test_a_permission_that_is_withdrawn_saves_and_fails(minio, proxy):
    data = f"s3://{minio.bucket(write_shards('shards', MANY, 32))}"
    fail_once_training(proxy, 403)
    said = train(data, SMALL_CACHE, out="run", status=1)
    assert "lack the permission" in said
    assert "last good checkpoint" in said


def test_a_shard_that_changes_during_the_run_is_noticed(minio, proxy):
    bucket = minio.bucket(write_shards("shards", MANY, 2))
    fail_once_training(proxy, True)
    has_trained = proxy.spoil

    def replace(number, handler):
        if has_trained(number, handler):
            minio.client.put_object(Bucket=bucket, Key="001.tar", Body=Path("shards/000.tar").read_bytes())
            proxy.spoil = lambda number, handler: None

    proxy.spoil = replace
    assert "001.tar has changed since start-up" in train(f"s3://{bucket}", SMALL_CACHE, out="run", status=1)


def test_a_wrong_bucket_name_key_or_endpoint_is_refused(minio, monkeypatch):
    bucket = minio.bucket(write_shards("shards", ITEMS, 2))
    assert "has no bucket 'nowhere'" in refusal("s3://nowhere/000.tar")
    assert f"s3://{bucket}/002.tar does not exist" in refusal(f"s3://{bucket}/{{000..002}}.tar")
    assert f"s3://{bucket}/images does not exist" in refusal(f"s3://{bucket}/images")
    assert "write s3:// and set AWS_ENDPOINT_URL" in refusal(f"gs://{bucket}")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    said = refusal(f"s3://{bucket}")
    assert "does not accept the credentials from AWS_ACCESS_KEY_ID (SignatureDoesNotMatch)" in said
    assert "wrong-secret" not in said
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{free_port()}")
    assert "cannot be reached" in refusal(f"s3://{bucket}")


def test_a_public_bucket_needs_no_keys_and_a_range_needs_no_listing(minio, no_keys):
    bucket = minio.bucket(write_shards("shards", ITEMS, 2))
    assert "it is not public, and no credentials were found" in refusal(f"s3://{bucket}")
    rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": f"arn:aws:s3:::{bucket}/*"}
    minio.client.put_bucket_policy(Bucket=bucket, Policy=json.dumps({"Version": "2012-10-17", "Statement": [rule]}))
    assert scan(f"s3://{bucket}/{{000..001}}.tar")["good"] == 32


def temporary_keys(minio, *actions):
    policy = {
        "Version": "2012-10-17",
        "Statement": [{"Effect": "Allow", "Action": actions, "Resource": "arn:aws:s3:::*"}],
    }
    role = {"RoleArn": "arn:minio:iam:::role/any", "RoleSessionName": "test", "Policy": json.dumps(policy)}
    keys = minio.client_of("sts").assume_role(**role)["Credentials"]
    return {name: keys[name] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken")}


def test_a_profile_gives_keys_and_one_that_may_only_list_is_refused(minio, no_keys, monkeypatch):
    bucket = minio.bucket(write_folder("folder", ITEMS))
    keys = home_file("keys.json", json.dumps(temporary_keys(minio, "s3:ListBucket")))
    home_file(
        ".aws/credentials", f"# mine\r\n[default]\r\naws_access_key_id={KEY_ID}\r\naws_secret_access_key = {SECRET}\r\n"
    )
    home_file(".aws/config", f"[profile lister]\ncredential_process = cat {keys}\ns3 =\n  addressing_style = path\n")
    assert scan(f"s3://{bucket}")["good"] == 32
    monkeypatch.setenv("SSLRUN_CACHE", "other-cache")
    monkeypatch.setenv("AWS_PROFILE", "lister")
    assert "the AWS profile 'lister' lack the permission (AccessDenied)" in refusal(f"s3://{bucket}")
    monkeypatch.setenv("AWS_PROFILE", "nobody")
    assert "AWS_PROFILE is 'nobody'" in refusal(f"s3://{bucket}")


def test_aws_files_are_read_as_its_own_tools_read_them(minio, proxy, no_keys, monkeypatch):
    bucket = minio.bucket(write_shards("shards", ITEMS, 1))
    closed = f"http://127.0.0.1:{free_port()}"
    home_file(".aws/credentials", f"\ufeff[work]\nAWS_ACCESS_KEY_ID: {KEY_ID}\n; old\nAWS_Secret_Access_Key={SECRET}\n")
    profile = f"[profile  work]\ncredential_process = false\nendpoint_url = {closed}\nservices = own\n"
    services = f"[services own]\ns3 =\n  endpoint_url = {proxy.url}\nsts =\n  endpoint_url = {closed}\n"
    home_file(".aws/config", f"[default]\nendpoint_url = {closed}\n{profile}{services}")
    monkeypatch.setenv("AWS_DEFAULT_PROFILE", "work")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    assert scan(f"s3://{bucket}")["good"] == 32


def test_credentials_that_expire_during_the_run_are_renewed(minio, proxy, no_keys):
    data = f"s3://{minio.bucket(write_shards('shards', MANY, 32))}"
    old, new = (temporary_keys(minio, "s3:*") for _ in range(2))
    home_file(".aws/config", f"[default]\ncredential_process = cat {home_file('keys.json', json.dumps(old))}\n")
    fail_once_training(proxy, True)
    has_expired, forward = proxy.spoil, proxy.answer
    proxy.spoil = lambda number, handler: None
    renewed = home_file("renewed.json", json.dumps(new))

    def answer(handler):
        if not has_expired(0, handler) or old["AccessKeyId"] not in handler.headers["Authorization"]:
            return forward(handler)
        with proxy.lock:
            if renewed.exists():
                renewed.replace("home/keys.json")
        return 400, {}, b"<Error><Code>ExpiredToken</Code></Error>"

    proxy.answer = answer
    train(data, SMALL_CACHE, out="run")
    assert any(new["AccessKeyId"] in headers["Authorization"] for _, headers in proxy.requests)


def test_no_secret_is_printed_or_stored(minio, proxy, monkeypatch):
    keys = temporary_keys(minio, "s3:*")
    for variable, value in zip(("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN"), keys.values(), strict=True):
        monkeypatch.setenv(f"AWS_{variable}", value)
    data = f"s3://{minio.bucket(write_shards('shards', ITEMS, 2))}"
    said = train(data, out="run", words=("--plugins", "report,tensorboard"))
    proxy.answer = lambda handler: (
        400,
        {},
        f"<Error><Code>Odd</Code><Message>{handler.headers}</Message></Error>".encode(),
    )
    said += refusal(data)
    for url in (
        f"{proxy.url}/0.tar?X-Amz-Signature=hush",
        proxy.url.replace("//", "//me:hush@"),
        "s3://id:hu/hush@b/0.tar",
    ):
        for shown in (refusal(url), refusal(f"shards::{url}"), ssl_run("data", "scan", url, status=2)):
            assert "has a password or a query" in shown
            assert "hush" not in shown
    stored = said.encode() + b"".join(file.read_bytes() for file in Path().rglob("*") if file.is_file())
    assert not [secret for secret in keys.values() if secret.encode() in stored]


@pytest.mark.parametrize("knows_ranges", [True, False])
def test_a_web_server_gives_the_same_images(knows_ranges):
    expected = scan(write_all("data") + "/images")["mean"]
    with web_server("data", knows_ranges) as server:
        for name in ("all.parquet", "plain/{000..003}.tar", "all%20+&%C3%A9.zip"):
            assert scan(f"{server.url}/{name}", "data.cache.size_gb=0.0001")["mean"] == expected
        assert "004.tar does not exist" in refusal(f"{server.url}/plain/{{000..004}}.tar")
        assert "lists no files" in refusal(f"{server.url}/plain/*.tar")
        Path("data/page.tar.html").write_text("<html>Sign in</html>")
        assert "is of no kind that is read from a URL" in refusal(f"{server.url}/page.tar.html")


def test_https_needs_a_trusted_certificate_and_takes_a_password_from_netrc(monkeypatch):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out own.pem -subj /CN=test -addext"
    subprocess.run([*make.split(), "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("own.pem", "key.pem")
    with web_server(write_shards("shards", ITEMS, 1)) as server:
        accept = server.get_request
        server.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), None)
        password = "Basic " + base64.b64encode(b"me:hush").decode()
        server.spoil = lambda number, handler: None if handler.headers.get("Authorization") == password else 401
        url = server.url.replace("http:", "https:") + "/000.tar"
        assert "certificate" in refusal(url)
        monkeypatch.setenv("SSL_CERT_FILE", str(Path("own.pem").resolve()))
        assert "~/.netrc" in refusal(url)
        home_file(".netrc", "machine 127.0.0.1 login me password hush\n")
        assert scan(url)["good"] == 32


def test_a_data_set_of_the_hub_gives_each_key_its_split_and_its_token_goes_to_the_hub_alone(monkeypatch):
    write_parquet("pets/data/train-00000-of-00002.parquet", ITEMS[:16])
    write_parquet("pets/data/train-00001-of-00002.parquet", ITEMS[16:])
    write_parquet("pets/data/test-00000-of-00001.parquet", ITEMS[10:20])
    Path("pets/README.md").write_text("Pets")
    with web_server("pets") as files, hub_of("pets", files.url, "hf_hush") as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        assert "set HF_TOKEN" in refusal("hf:org/pets")
        monkeypatch.setenv("HF_TOKEN", "hf_hush")
        assert losses("hf:org/pets", "data.test=hf:org/pets") == losses(write_folder("folder", ITEMS))
        assert curve("run-0", "knn/top1")
        assert scan("hf://datasets/org/pets/data/test-*.parquet")["good"] == 10
        assert "is nothing that the hub lets you read" in refusal("hf:org/pats")
        assert not any("Authorization" in headers for _, headers in files.requests)
