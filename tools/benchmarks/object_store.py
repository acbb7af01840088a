"""MinIO on loopback, behind a relay that delays each request as a distant service would."""

import asyncio
import contextlib
import json
import multiprocessing
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

BUCKET = "bench"
KEYS = {"AWS_ACCESS_KEY_ID": "bench-key", "AWS_SECRET_ACCESS_KEY": "bench-secret"}


def relay(listener: socket.socket, port: int, delay: float) -> None:
    async def copy(source: asyncio.StreamReader, target: asyncio.StreamWriter, seconds: float) -> None:
        with contextlib.suppress(ConnectionError), contextlib.closing(target):
            while part := await source.read(1 << 20):
                await asyncio.sleep(seconds)
                target.write(part)
                await target.drain()

    async def connect(requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        answers, server = await asyncio.open_connection("127.0.0.1", port, limit=1 << 20)
        await asyncio.gather(copy(requests, server, delay), copy(answers, client, 0))

    async def serve() -> None:
        await (await asyncio.start_server(connect, sock=listener)).serve_forever()

    asyncio.run(serve())


def upload(folder: Path, url: str) -> None:
    """The bucket is public too, since webdataset signs no request."""
    import boto3
    import botocore.exceptions

    client = boto3.client("s3", endpoint_url=url, region_name="us-east-1")
    for tries_left in reversed(range(10)):
        try:
            client.create_bucket(Bucket=BUCKET)
            break
        except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
            if not tries_left:
                raise
            time.sleep(1)
    rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": f"arn:aws:s3:::{BUCKET}/*"}
    client.put_bucket_policy(Bucket=BUCKET, Policy=json.dumps({"Version": "2012-10-17", "Statement": [rule]}))
    for file in sorted(folder.iterdir()):
        client.put_object(Bucket=BUCKET, Key=file.name, Body=file.read_bytes())


@contextlib.contextmanager
def bucket_of(folder: Path, scratch: Path, delay: float) -> Iterator[str]:
    """Serves the folder's files, on this process's present cores. Sets AWS's variables, and gives the URL."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    os.environ.update(KEYS)
    user, password = KEYS.values()
    variables = {
        "MINIO_ROOT_USER": user,
        "MINIO_ROOT_PASSWORD": password,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    words = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", str(scratch / "minio")]
    with (
        subprocess.Popen(words, env=os.environ | variables | {"HOME": str(scratch)}) as minio,
        socket.create_server(("127.0.0.1", 0), backlog=256) as listener,
    ):
        delayer = multiprocessing.get_context("fork").Process(target=relay, args=(listener, port, delay))
        delayer.start()
        try:
            upload(folder, f"http://127.0.0.1:{port}")
            url = os.environ["AWS_ENDPOINT_URL_S3"] = f"http://127.0.0.1:{listener.getsockname()[1]}"
            yield f"{url}/{BUCKET}"
        finally:
            delayer.kill()
            minio.kill()
