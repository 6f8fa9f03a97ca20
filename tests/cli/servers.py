"""Starting `kgreason dashboard` as a user does."""

import socket
import subprocess
import time
from contextlib import contextmanager
from http.client import HTTPConnection


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline, "The dashboard did not start."
        time.sleep(0.1)


def is_healthy(port):
    connection = HTTPConnection("127.0.0.1", port, timeout=10)
    try:
        connection.request("GET", "/_stcore/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


@contextmanager
def serving(command, port, **options):
    process = subprocess.Popen([*command, "--port", str(port)], **options)
    try:
        wait_for(lambda: is_healthy(port), process)
        yield process
    finally:
        process.kill()
        process.wait()
