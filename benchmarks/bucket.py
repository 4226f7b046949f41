"""Prints what a lint costs in a bucket: python benchmarks/bucket.py. It needs the dev extra.

The store is a small stand-in on loopback, since moto spends about as long on a request as the latency that is added.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import workloads

LATENCY_SECONDS = 0.03
MODIFIED = "<LastModified>2026-01-01T00:00:00Z</LastModified>"
ONE_BY_ONE = """import sys
from obstore.store import S3Store
store = S3Store("bucket", endpoint=f"http://{sys.argv[1]}", client_options={"allow_http": True})
for entry in store.list("models").collect():
    store.get(entry["path"]).bytes()
"""


class Store(ThreadingHTTPServer):
    """Serves a directory as the bucket `bucket`, in a single page."""

    request_queue_size = 128

    def __init__(self, root, latency):
        super().__init__(("127.0.0.1", 0), Answer)
        self.root, self.latency, self.sent = root, latency, []
        self.host = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Answer(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        time.sleep(self.server.latency)
        body, span = (self.listing(), None) if "list-type" in self.path else self.content()
        self.server.sent.append(len(body))
        self.send_response(206 if span else 200)
        if span:
            self.send_header("Content-Range", span)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def listing(self):
        root = self.server.root
        entries = (
            f"<Contents><Key>{file.relative_to(root)}</Key><Size>{file.stat().st_size}</Size>{MODIFIED}</Contents>"
            for file in sorted(filter(Path.is_file, root.rglob("*")))
        )
        return f"<ListBucketResult>{''.join(entries)}</ListBucketResult>".encode()

    def content(self):
        file = self.server.root / unquote(self.path.removeprefix("/bucket/"))
        if "Range" not in self.headers:
            return file.read_bytes(), None
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        with file.open("rb") as stream:
            stream.seek(first)
            return stream.read(last + 1 - first), f"bytes {first}-{last}/{file.stat().st_size}"

    def log_message(self, *_):
        pass


def seconds(*arguments):
    own = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "TRITON_CLOUD_"))}
    made_up = {"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up", "AWS_EC2_METADATA_DISABLED": "true"}
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], env=own | made_up, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def lint(store):
    return seconds("-m", "tritonlint", "--fail-on=note", f"s3://{store.host}/bucket/models")


def share_read(root, width):
    workloads.onnx(root / "models", 200_000_000, width)
    lint(store := Store(root, 0))
    size, sent = (root / "models/large/1/model.onnx").stat().st_size, sum(store.sent)
    name = f"read of a {size / 1e6:.0f} MB ONNX file with {size // (4 * width * width)} weights"
    print(f"{name:<50}{sent / size:>7.4f}  {sent:,} bytes in {len(store.sent)} requests")


def overlap(root):
    workloads.models(root / "models", 100)
    store = Store(root, LATENCY_SECONDS)
    rounds = [(lint(store), seconds("-c", ONE_BY_ONE, store.host)) for _ in range(3)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    print(f"{'100 models behind 30 ms / their files one by one':<50}{ours / theirs:>7.4f}  {ours:.2f} / {theirs:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        share_read(Path(scratch, "wide"), 1024)
        share_read(Path(scratch, "deep"), 512)
        overlap(Path(scratch, "many"))
