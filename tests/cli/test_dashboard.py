import os
import signal
import socket
import sys
from pathlib import Path

import pytest

from tests.cli.servers import free_port, is_healthy, serving, wait_for


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_it_opens_the_browser_listens_on_loopback_only_and_stops(tmp_path):
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    browser.chmod(0o755)
    environment = os.environ | {"BROWSER": str(browser), "STREAMLIT_SERVER_ADDRESS": "127.0.0.2"}
    port = free_port()
    with serving([sys.executable, "-m", "kgreason", "dashboard"], port, env=environment, cwd=tmp_path) as process:
        wait_for(lambda: opened.exists() and opened.read_text(), process)
        assert opened.read_text() == f"http://127.0.0.1:{port}\n"
        tables = [Path("/proc/net", name) for name in ("tcp", "tcp6")]
        sockets = [line.split() for table in tables if table.exists() for line in table.read_text().splitlines()]
        listening = [fields[1] for fields in sockets if fields[1].endswith(f":{port:04X}") and fields[3] == "0A"]
        assert listening == [f"0100007F:{port:04X}"]
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0 and not is_healthy(port)


def test_a_port_in_use_is_refused(run):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        assert f"Port {port} is in use" in run("dashboard", "--port", port).refusal
