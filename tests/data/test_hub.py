"""The real hub clients, against a small hub on loopback."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlparse

import pandas as pd
import pytest

COMMIT = "a" * 40
FILES = {
    "train.parquet": pd.DataFrame({"text": ["one two", "three", "four"]}).to_parquet(),
    "dev.parquet": pd.DataFrame({"text": ["five"]}).to_parquet(),
}
# The clients read their address on import, so they get a process of their own.
READ = """
import json, sys, time
time.sleep = lambda seconds: None  # they wait between retries
from coinbet.data.location import locate
from coinbet.data.text_source import TextSource
from coinbet.errors import UserError
for hub_id, limits in json.loads(sys.argv[1]):
    try:
        source = TextSource(locate(hub_id), None, limits, documents=False)
        print(json.dumps({split: list(source.records(split)) for split in source.parts}))
    except UserError as error:
        print(json.dumps(str(error)))
"""


class Hub(BaseHTTPRequestHandler):
    def answer(self):
        path = unquote(urlparse(self.path).path)
        asked = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        listing = [
            {"type": "file", "path": name, "size": len(content), "oid": COMMIT}
            for name, content in FILES.items()
        ]
        name = path.rpartition("/")[2]
        if "someone/gated" in path:
            self.send(401, b"{}", {"X-Error-Code": "GatedRepo"})
        elif "/resolve/" in path and name in FILES:
            self.send_file(FILES[name])
        elif "/paths-info/" in path:
            wanted = parse_qs(asked).get("paths", [])
            self.send(200, json.dumps([f for f in listing if f["path"] in wanted]).encode())
        elif path.endswith(f"/tree/{COMMIT}"):
            self.send(200, json.dumps(listing).encode())
        elif path.endswith(("/api/datasets/someone/open", "/revision/main", f"/revision/{COMMIT}")):
            self.send(200, json.dumps({"id": "someone/open", "sha": COMMIT}).encode())
        else:
            self.send(404, b"{}", {"X-Error-Code": "EntryNotFound"})

    do_GET = do_HEAD = do_POST = answer

    def send_file(self, content):
        headers = {"ETag": hashlib.sha1(content).hexdigest()}
        if span := self.headers.get("Range"):
            first, last = map(int, span.removeprefix("bytes=").split("-"))
            content = content[first : last + 1]
        self.send(206 if span else 200, content, headers)

    def send(self, status, body, headers=None):
        self.send_response(status)
        for key, value in {
            "Content-Length": len(body),
            "X-Repo-Commit": COMMIT,
            **(headers or {}),
        }.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        yield server


def read(server, tmp_path, *requests):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
    environment |= {
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "HF_HOME": str(tmp_path),
    }
    command = [sys.executable, "-c", READ, json.dumps(requests)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_open_sets_are_read_and_gated_ones_explained(server, tmp_path):
    threading.Thread(target=server.serve_forever, daemon=True).start()
    requests = ["someone/open", {}], ["someone/open", {"train": 1}], ["someone/gated", {}]
    whole, streamed, gated = read(server, tmp_path, *requests)
    server.shutdown()
    assert whole == {"train": [["one two"], ["three"], ["four"]], "validation": [["five"]]}
    assert streamed == {"train": [["one two"]], "validation": [["five"]]}
    assert "someone/gated" in gated and "hf auth login" in gated and "data.path=/" in gated


def test_an_unreachable_hub_points_at_local_files(server, tmp_path):
    server.server_close()
    [message] = read(server, tmp_path, ["someone/open", {}])
    assert "someone/open" in message and "data.path=/" in message
