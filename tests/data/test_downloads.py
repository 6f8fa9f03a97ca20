import hashlib
import subprocess
import sys
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kgreason.data.downloads import RemoteFile, fetch, locate
from kgreason.errors import InputError
from kgreason.progress import listen

BODY = bytes(range(256)) * 1000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(404 if self.server.fault == "missing" else 200)
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        self.wfile.write(BODY[:100_000])
        self.server.may_finish.wait()
        rest = {"cut": b"", "altered": BODY[100_000:][::-1]}.get(self.server.fault, BODY[100_000:])
        self.wfile.write(rest)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(empty_home, monkeypatch):
    monkeypatch.delenv("KGREASON_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.fault, server.may_finish = 0, None, threading.Event()
        server.handle_error = lambda *_: None  # Clients hang up on purpose.
        server.may_finish.set()
        url = f"http://127.0.0.1:{server.server_port}/file"
        server.file = RemoteFile("set/file.bin", url, hashlib.sha256(BODY).hexdigest(), len(BODY))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.may_finish.set()
        server.shutdown()


def fetch_in_process(file):
    code = f"from kgreason.data.downloads import *; print(flush=True); fetch({file!r})"
    process = subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE)
    with process.stdout:
        process.stdout.readline()
    return process


def wait_for_draft(home, process):
    while not list(home.glob("data/set/.*/file.bin")):
        assert process.poll() is None
        time.sleep(0.01)


def test_a_file_is_downloaded_once_with_progress(server, empty_home):
    reports = []
    assert locate(server.file) is None
    with listen(lambda *report: reports.append(report)):
        assert fetch(server.file) == fetch(server.file) == locate(server.file) == empty_home / "data/set/file.bin"
    assert fetch(server.file).read_bytes() == BODY
    assert server.requests == 1
    assert reports[-1] == ("Downloading set/file.bin", len(BODY), len(BODY))


def test_the_data_folder_is_read_first_and_never_written(server, tmp_path, monkeypatch):
    (mine := tmp_path / "given/set/file.bin").parent.mkdir(parents=True)
    mine.write_bytes(BODY)
    monkeypatch.setenv("KGREASON_DATA", str(tmp_path / "given"))
    assert (fetch(server.file), server.requests) == (mine, 0)
    assert fetch(replace(server.file, path="set/other.bin")).read_bytes() == BODY
    assert list(mine.parent.iterdir()) == [mine]


@pytest.mark.parametrize(("fault", "cause"), [("cut", "cut short"), ("altered", "checksum"), ("missing", "404")])
def test_a_bad_download_leaves_nothing_and_can_be_repeated(server, empty_home, fault, cause):
    server.fault = fault
    with pytest.raises(InputError, match=cause):
        fetch(server.file)
    assert not list(empty_home.rglob("file.bin"))
    server.fault = None
    assert fetch(server.file).read_bytes() == BODY


def test_without_a_network_the_message_says_what_to_put_where(server, empty_home):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match="could not be reached") as caught:
        fetch(server.file)
    assert server.file.url in str(caught.value)
    assert str(empty_home / "data/set/file.bin") in str(caught.value)


def test_a_home_that_cannot_be_written_is_named(server, empty_home):
    empty_home.write_text("a file where a folder should be")
    with pytest.raises(InputError, match="cannot be written"):
        fetch(server.file)


def test_two_processes_share_one_download(server, empty_home):
    server.may_finish.clear()
    wait_for_draft(empty_home, first := fetch_in_process(server.file))
    second = fetch_in_process(server.file)
    server.may_finish.set()
    assert (first.wait(), second.wait(), server.requests) == (0, 0, 1)
    assert locate(server.file).read_bytes() == BODY


def test_a_killed_download_is_not_found_and_is_cleared_away(server, empty_home):
    server.may_finish.clear()
    wait_for_draft(empty_home, process := fetch_in_process(server.file))
    process.kill()
    process.wait()
    assert locate(server.file) is None
    server.may_finish.set()
    assert fetch(server.file).read_bytes() == BODY
    assert len(list(empty_home.rglob("file.bin"))) == 1
