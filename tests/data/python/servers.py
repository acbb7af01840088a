"""Servers on loopback: MinIO, a proxy that spoils its answers, and a web server that can also stand in for the hub."""

import contextlib
import hashlib
import http.client
import json
import os
import re
import socket
import subprocess
import threading
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import boto3

KEY_ID = "test-key-id"
SECRET = "very/secret+key"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Minio:
    def __init__(self, port):
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.client = self.client_of("s3")
        self.buckets = 0

    def client_of(self, service):
        return boto3.client(
            service,
            endpoint_url=self.url,
            aws_access_key_id=KEY_ID,
            aws_secret_access_key=SECRET,
            region_name="eu-west-1",
        )

    def bucket(self, folder=None):
        """A new bucket with the folder's files. Gives its name."""
        self.buckets += 1
        name = f"bucket-{self.buckets}"
        self.client.create_bucket(Bucket=name)

        def upload(file):
            self.client.put_object(Bucket=name, Key=str(file.relative_to(folder)), Body=file.read_bytes())

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(upload, filter(Path.is_file, Path(folder).rglob("*")) if folder else []))
        return name


@contextlib.contextmanager
def running_minio(folder):
    port = free_port()
    settings = {"ROOT_USER": KEY_ID, "ROOT_PASSWORD": SECRET, "BROWSER": "off", "UPDATE": "off", "REGION": "eu-west-1"}
    variables = {"PATH": os.environ["PATH"], "HOME": str(folder)} | {f"MINIO_{key}": settings[key] for key in settings}
    words = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", str(folder / "objects")]
    with subprocess.Popen(words, env=variables, stdout=subprocess.DEVNULL) as server:
        try:
            while not is_ready(port):
                assert server.poll() is None, "MinIO has ended"
                time.sleep(0.1)
            yield Minio(port)
        finally:
            server.kill()


def is_ready(port):
    with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
    return False


class Server(ThreadingHTTPServer):
    """`spoil(number, handler)` may give a status, or "drop", "cut", "slow" or "stall", for a request."""

    request_queue_size = 256

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer = answer
        self.spoil = lambda number, handler: None
        self.requests = []
        self.sent = 0  # bytes
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def handle_error(self, request, client_address):
        pass  # a run that ends hangs up on what it had asked for ahead

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *words):
        pass

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            self.server.requests.append((self.path, self.headers))
            fault = self.server.spoil(len(self.server.requests), self)
        self.close_connection = fault in ("drop", "cut")
        if fault == "drop":
            return
        if fault == "stall":
            self.rfile.read(1)  # until the client hangs up
        if fault == "slow":
            time.sleep(0.3)
        status, headers, body = (fault, {}, b"") if isinstance(fault, int) else self.server.answer(self)
        self.send_response_only(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        with self.server.lock:
            self.server.sent += len(body)
        self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    do_PUT = do_POST = do_DELETE = do_GET


def proxy_of(minio):
    def forward(handler):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", minio.port)) as connection:
            connection.request(handler.command, handler.path, handler.body or None, dict(handler.headers))
            answer = connection.getresponse()
            own = ("content-length", "transfer-encoding", "connection")
            headers = {name: value for name, value in answer.getheaders() if name.lower() not in own}
            return answer.status, headers, answer.read()

    return Server(forward)


def file_answer(handler, file, knows_ranges=True):
    if not file.is_file():
        return 404, {}, b"no such file"
    body = file.read_bytes()
    headers = {"ETag": f'"{hashlib.sha1(body).hexdigest()}"'}
    wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", handler.headers.get("Range", ""))
    if not (wanted and knows_ranges):
        return 200, headers, body
    first, last = int(wanted[1]), min(int(wanted[2]), len(body) - 1)
    return 206, headers | {"Content-Range": f"bytes {first}-{last}/{len(body)}"}, body[first : last + 1]


def web_server(folder, knows_ranges=True):
    folder = Path(folder).resolve()
    return Server(lambda handler: file_answer(handler, folder / urllib.parse.unquote(handler.path[1:]), knows_ranges))


def hub_of(folder, files_url, token):
    """Has the data set org/pets, lists it two files to a page, and redirects downloads to another host."""
    commit = "c" * 40
    files = sorted(file for file in Path(folder).resolve().rglob("*") if file.is_file())
    root = Path(folder).resolve()

    def answer(handler):
        url = urllib.parse.urlsplit(handler.path)
        if handler.headers.get("Authorization") != f"Bearer {token}":
            return 401, {}, b"{}"
        if url.path == "/api/datasets/org/pets/revision/main":
            return 200, {}, json.dumps({"sha": commit}).encode()
        if url.path == f"/api/datasets/org/pets/tree/{commit}":
            start = int(urllib.parse.parse_qs(url.query).get("cursor", [0])[0])
            page = [{"type": "directory", "path": "data", "oid": "0"}] + [
                {"type": "file", "path": str(file.relative_to(root)), "size": file.stat().st_size, "oid": file.name}
                for file in files[start : start + 2]
            ]
            following = f'<{handler.server.url}{url.path}?recursive=true&cursor={start + 2}>; rel="next"'
            return 200, {"Link": following} if start + 2 < len(files) else {}, json.dumps(page).encode()
        if found := re.fullmatch(f"/datasets/org/pets/resolve/{commit}/(.*)", url.path):
            return 302, {"Location": f"{files_url}/{found[1]}"}, b"moved"
        return 404, {}, b"{}"

    return Server(answer)
