"""Downloading a backbone, from a hub on loopback."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from mirror_seg_core.models.hub import FILES


class Hub(BaseHTTPRequestHandler):
    """Each file holds its own name."""

    def do_HEAD(self):
        self.name = Path(self.path).name
        self.send_response(200)
        self.send_header("ETag", f'"{hashlib.sha256(self.name.encode()).hexdigest()}"')
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("Content-Length", str(len(self.name)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.name.encode())


def test_a_download_works_with_a_timeout_of_years(tmp_path):
    code = "from mirror_seg_core.models.hub import locate; print(locate('some/backbone'))"
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_ETAG_TIMEOUT": "1500000000",
            "no_proxy": "127.0.0.1",
        }
        folder = subprocess.check_output([sys.executable, "-c", code], env=os.environ | settings)
        server.shutdown()
    assert [(Path(folder.decode().strip()) / file).read_text() for file in FILES] == list(FILES)
