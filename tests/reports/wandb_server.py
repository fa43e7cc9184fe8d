"""Just enough of a W&B server, on loopback, for the real client to log in, log runs and save."""

import gzip
import json
import os
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "k" * 40


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received = []  # The path and body of every request.
        self.runs = {}
        self.reports = []
        self.refuse = None  # The name of an operation to refuse.

    def graphql(self, operation, variables):
        project = {"id": "p", "name": "lab", "entityName": "team", "entity": {"name": "team"}}
        if operation == "UpsertBucket":
            name = variables.get("name") or variables["id"]
            run = self.runs.setdefault(name, {"history": [], "summary": {}, "exits": []})
            run.update({key: value for key, value in variables.items() if value is not None})
            bucket = {"id": name, "name": name, "project": project}
            return {"upsertBucket": {"bucket": bucket, "inserted": True}}
        if operation == "RunResumeStatus":
            return {"model": project | {"bucket": self.resume_status(variables["name"])}}
        if operation == "upsertView":
            self.reports.append(variables)
            spec, name = variables["spec"], variables["displayName"]
            view = {"id": "r1", "displayName": name, "project": project, "spec": spec}
            return {"upsertView": {"view": view}}
        page = {"edges": [], "pageInfo": {"hasNextPage": False, "endCursor": None}}
        return {
            "viewer": {"id": "u", "entity": "team", "username": "me", "teams": {"edges": []}},
            "serverInfo": {"features": []},
            "models": page,
            "upsertModel": {"model": project},
            "createRunFiles": {"runID": "", "uploadHeaders": [], "files": []},
        }

    def resume_status(self, name):
        run = self.runs.get(name)
        return run and {
            "id": name,
            "name": name,
            "config": run["config"],
            "wandbConfig": json.dumps({"t": {}}),
            "summaryMetrics": json.dumps(run["summary"]),
            "historyLineCount": len(run["history"]),
            "historyTail": json.dumps([json.dumps(row) for row in run["history"][-1:]]),
            "eventsLineCount": 0,
            "eventsTail": "[]",
            "logLineCount": 0,
        }

    def stream(self, name, body):
        run, files = self.runs[name], body.get("files", {})
        if chunk := files.get("wandb-history.jsonl"):
            run["history"][chunk["offset"] :] = map(json.loads, chunk["content"])
        if chunk := files.get("wandb-summary.json"):
            run["summary"] = json.loads(chunk["content"][-1])
        if body.get("complete"):
            run["exits"].append(body["exitcode"])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        raw = gzip.decompress(raw) if self.headers["Content-Encoding"] == "gzip" else raw
        self.server.received.append((self.path, raw.decode(errors="replace")))
        status, reply = 200, {}
        if self.path == "/graphql":
            body = json.loads(raw)
            operation = re.search(r"(?:query|mutation)\s*(\w*)", body["query"])[1]
            if operation == self.server.refuse:
                status, reply = 401, {"errors": [{"message": "not allowed"}]}
            else:
                reply = {"data": self.server.graphql(operation, body.get("variables") or {})}
        elif self.path.endswith("/file_stream"):
            self.server.stream(self.path.split("/")[-2], json.loads(raw))
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass


@contextmanager
def serve(monkeypatch, home):
    """Start a server, and point the client at it and away from the user's own W&B settings."""
    import wandb

    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            monkeypatch.delenv(name)
        for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
            monkeypatch.setenv(name, str(home / name.lower()))
        monkeypatch.setenv("WANDB_CREDENTIALS_FILE", str(home / "credentials.json"))
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", KEY)
        monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
        monkeypatch.setenv("WANDB_DOCKER", "")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        try:
            yield server
        finally:
            wandb.teardown()
            server.shutdown()
