import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

ARFF = b"""@relation flats
@attribute size numeric
@attribute floor {1,2}
@attribute rent numeric
@data
30,1,500
60,2,900
45,1,700
"""
COLUMNS = {"size": "numeric", "floor": "nominal", "rent": "numeric"}
UNKNOWN_ID = "99"


class OpenML(BaseHTTPRequestHandler):
    """The four kinds of answer that scikit-learn asks OpenML for. Every id is the same table."""

    def do_GET(self):
        self.server.asked.append(self.path)
        _, kind, number = self.path.split("/")
        if number == UNKNOWN_ID:
            self.send_error(412)
            return
        flags = {"is_ignore": "false", "is_row_identifier": "false", "number_of_missing_values": 0}
        features = [
            {"index": i, "name": name, "data_type": data_type, **flags}
            | {"is_target": json.dumps(name == "rent")}
            for i, (name, data_type) in enumerate(COLUMNS.items())
        ]
        description = {"name": "flats", "status": "active", "format": "ARFF", "description": ""}
        description["url"] = f"{self.server.url}/file/{number}"
        description["md5_checksum"] = hashlib.md5(ARFF).hexdigest()
        answer = {
            "data_set_description": description,
            "data_features": {"feature": features},
            "data_qualities": {"quality": [{"name": "NumberOfInstances", "value": "3"}]},
        }
        self.send_response(200)
        self.end_headers()
        self.wfile.write(ARFF if kind == "file" else json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def openml(monkeypatch, tmp_path):
    """A stand-in on loopback. Returns the paths that it has been asked for."""
    with HTTPServer(("127.0.0.1", 0), OpenML) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        # scikit-learn has no setting for the server. Were these renamed, `setattr` would raise.
        for kind in ("INFO", "FEATURES", "QUALITIES"):
            constant = f"sklearn.datasets._openml._DATA_{kind}"
            monkeypatch.setattr(constant, f"{server.url}/{kind}/{{}}")
        monkeypatch.setenv("COINBET_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.asked
        server.shutdown()
