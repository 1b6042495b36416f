"""A proxy between a stage's functions and the emulator, where a test can count, refuse or cut off their calls.

The stage is deployed as it always is: only the emulator's workers are told to use this endpoint.
"""

import contextlib
import json
import os
import signal
import subprocess
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from skymarshal_cli.local.emulator import HOST, Emulator, free_port
from tests.support.stack import DeployedStack

_SERVICES = ("DYNAMODB", "S3", "EVENTBRIDGE", "SNS", "SFN", "KMS")
_WRITES = {"PutItem", "DeleteItem", "UpdateItem", "BatchWriteItem", "TransactWriteItems", "PUT", "DELETE"}
_CALLS = {"PutEvents", "Publish", "StartExecution", "SendTaskSuccess", "Sign"}


class Call(NamedTuple):
    service: str
    operation: str
    arguments: dict
    port: int  # the caller's

    @property
    def has_effect(self):
        return self.operation in _WRITES | _CALLS


class Throttled(Exception):
    """Raised by a hook to answer as a busy service would."""


class CutOff(Exception):
    """Raised by a hook to close the connection with no answer."""


class Wiretap(ThreadingHTTPServer):
    """Calls `hook("before", call)`, passes the call on, and calls `hook("after", call)` before it answers."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, emulator):
        super().__init__((HOST, 0), _Forward)
        self.emulator, self.hook = emulator, lambda when, call: None

    def kill(self, call):
        """SIGKILL the emulator's worker that made this call."""
        rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
        ends = (f":{call.port:04X}", f":{self.server_port:04X}")
        sockets = {f"socket:[{row[9]}]" for row in rows if (row[1][-5:], row[2][-5:]) == ends}
        workers = subprocess.run(["pgrep", "-P", str(self.emulator.pid)], capture_output=True, text=True).stdout
        [caller] = [pid for pid in workers.split() if sockets & _open_files(pid)]
        os.kill(int(caller), signal.SIGKILL)
        raise CutOff

    def handle_error(self, request, client_address):
        """Killed callers reset their connections."""


class TappedEmulator(Emulator):
    def __init__(self, folder):
        super().__init__(folder, free_port(), persist=True)
        self.tap = Wiretap(self)

    def start(self):
        url = f"http://{HOST}:{self.tap.server_port}"
        super().start(**{f"AWS_ENDPOINT_URL_{service}": url for service in _SERVICES})


@contextlib.contextmanager
def tapped_stack(folder, **settings):
    """A stage on an emulator of its own, whose wiretap is `stack.endpoint.tap`."""
    emulator = TappedEmulator(Path(folder, "emulator"))
    threading.Thread(target=emulator.tap.serve_forever, daemon=True).start()
    emulator.start()
    try:
        yield DeployedStack(emulator, folder, **settings)
    finally:
        emulator.persist = False
        emulator.stop()
        emulator.tap.shutdown()
        emulator.tap.server_close()


class _Forward(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call = self._call(body)
        try:
            self.server.hook("before", call)
            answer = self._ask(body)
            self.server.hook("after", call)
        except Throttled:
            answer = _busy(call)
        except CutOff:
            self.close_connection = True
            return
        status, headers, content = answer
        self.send_response_only(status)
        for name, value in ({"content-length": len(content)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def _call(self, body):
        service = self.headers["Authorization"].split("/")[3]
        if target := self.headers.get("X-Amz-Target"):
            return Call(service, target.rpartition(".")[2], json.loads(body), self.client_address[1])
        operation = "Publish" if b"Action=Publish" in body[:200] else self.command
        return Call(service, operation, {}, self.client_address[1])

    def _ask(self, body):
        headers = {name: value for name, value in self.headers.items() if name.lower() != "expect"}
        with contextlib.closing(HTTPConnection(HOST, self.server.emulator.port, timeout=60)) as upstream:
            upstream.request(self.command, self.path, body, headers)
            reply = upstream.getresponse()
            kept = {name.lower(): value for name, value in reply.getheaders() if name.lower() != "transfer-encoding"}
            return reply.status, kept, reply.read()


def _busy(call):
    if call.service == "s3":
        return 503, {}, b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"
    error = {"__type": "com.amazonaws.dynamodb.v20120810#ThrottlingException", "message": "Rate exceeded"}
    return 400, {"content-type": "application/x-amz-json-1.0"}, json.dumps(error).encode()


def _open_files(pid):
    found = set()
    with contextlib.suppress(OSError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                found.add(str(descriptor.readlink()))
    return found
