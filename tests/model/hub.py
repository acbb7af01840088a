"""A hub on loopback with one model, org/tiny: hub.py FOLDER. It writes its port to `port`, and each request to `log`.

The file `fault` holds a word for what goes wrong. Weights are served by a redirect to another host name, as from a CDN.
"""

import hashlib
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

COMMIT = "c" * 40
MODEL = Path(sys.argv[1])


class Hub(BaseHTTPRequestHandler):
    def log_message(self, *_):
        with Path("log").open("a") as log:
            print(self.command, self.path, self.headers["Range"], self.headers["Authorization"], file=log)

    def answer(self, status, headers=(), body=b"", sent=None):
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:sent])

    def do_GET(self):
        fault = Path("fault").read_text().strip()
        file = MODEL / self.path.rpartition("/")[2]
        if not self.path.startswith(("/org/tiny/resolve/main/", f"/org/tiny/resolve/{COMMIT}/", "/cdn/")):
            return self.answer(401)
        if not file.is_file():
            return self.answer(404)
        content = file.read_bytes()
        if file.suffix == ".json":
            return self.answer(
                200, [("X-Repo-Commit", COMMIT), ("ETag", f'W/"{hashlib.sha1(content).hexdigest()}"')], content
            )
        if not self.path.startswith("/cdn/"):
            place = f"http://localhost:{self.server.server_port}/cdn/{file.name}"
            etag = f'"{hashlib.sha256(content).hexdigest()}"'
            return self.answer(302, [("X-Repo-Commit", COMMIT), ("X-Linked-Etag", etag), ("Location", place)])
        start = int((self.headers["Range"] or "0").removeprefix("bytes=").rstrip("-"))
        rest = content[start:] if fault != "corrupt" else content[start:-1] + b"x"
        if start == 0:
            return self.answer(200, [("ETag", '"of-the-cdn"')], rest, 9000 if fault in ("cut", "outage") else None)
        if fault == "outage":
            return self.answer(503)
        span = f"bytes {start}-{len(content) - 1}/{len(content)}"
        return self.answer(206, [("Content-Range", span)], rest, 9000 if fault == "cut" else None)

    def do_HEAD(self):
        self.do_GET()


server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
Path("port.new").write_text(str(server.server_port))
Path("port.new").rename("port")
server.serve_forever()
