"""SeaweedFS, a real S3 server, on 127.0.0.1, behind a relay that records requests and can play faults."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow.fs

KEY, SECRET, BUCKET = "made-up-key", "made-up-secret", "lake"


def weed():
    """The server's program, or None."""
    return os.environ.get("TIDE_SEAWEEDFS") or shutil.which("weed")


def settings(port):
    """The environment in which a client looks nowhere but at this port."""
    return {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def arrow_client(port, **options):
    """A client that shares no code with Tide's."""
    address = f"http://127.0.0.1:{port}"
    return pyarrow.fs.S3FileSystem(
        access_key=KEY, secret_key=SECRET, endpoint_override=address, region="us-east-1", **options
    )


@contextmanager
def server(folder):
    """Gives the port of a server that has the empty `BUCKET`."""
    folder = Path(folder)
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in names]
    user = {"name": "tide", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "keys.json").write_text(json.dumps({"identities": [user]}))
    command = [weed(), "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", f"-dir={folder}"]
    command += ["-s3", "-s3.port.iceberg=0", f"-s3.config={folder}/keys.json", "-volume.minFreeSpace=0"]
    command += ["-volume.max=64", *(f"-{name}={port}" for name, port in zip(names, ports, strict=True))]
    with open(folder / "log", "w") as log, subprocess.Popen(command, stdout=log, stderr=log, cwd=folder) as process:
        try:
            _make_bucket(ports[0], process, folder / "log")
            yield ports[0]
        finally:
            process.kill()


def _make_bucket(port, process, log):
    for _ in range(600):
        try:
            socket.create_connection(("127.0.0.1", port)).close()
            return arrow_client(port, allow_bucket_creation=True).create_dir(BUCKET)
        except OSError:
            assert process.poll() is None, log.read_text()[-2000:]
            time.sleep(0.2)
    raise TimeoutError(log.read_text()[-2000:])


class Relay(ThreadingHTTPServer):
    """`requests` has the method and path of each. `fault(method, path, forward)` gives the status to answer with."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.port, self.requests, self.fault = upstream, self.server_address[1], [], None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def relay(self):
        body, answers = self.rfile.read(int(self.headers.get("Content-Length", 0))), []

        def forward():
            connection = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
            connection.request(self.command, self.path, body, dict(self.headers))
            answer = connection.getresponse()
            answers.append((answer.status, answer.getheaders(), answer.read()))
            connection.close()
            return answer.status

        self.server.requests.append((self.command, self.path))
        status = self.server.fault(self.command, self.path, forward) if self.server.fault else forward()
        _, headers, data = next((one for one in answers if one[0] == status), (status, [("ETag", '"0"')], b""))
        headers = {name.title(): value for name, value in headers if name.lower() != "transfer-encoding"}
        self.send_response_only(status)
        for header in ({"Content-Length": len(data)} | headers).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay
