"""`kgreason dashboard`."""

import socket
import threading
import time
import webbrowser

import click

from kgreason.errors import InputError

_HOST = "127.0.0.1"
_USUAL_PORTS = range(8501, 8601)
# Passed as flags, which win over the user's own Streamlit configuration and environment.
_SAFE = (
    f"--server.address={_HOST}",
    f"--server.allowedHosts={_HOST}",
    "--server.allowedHosts=localhost",
    "--server.enableCORS=true",
    "--server.enableXsrfProtection=true",
    "--server.headless=true",
    "--server.showEmailPrompt=false",
    "--server.fileWatcherType=none",
    "--browser.gatherUsageStats=false",
    "--client.toolbarMode=viewer",
    "--client.showErrorLinks=false",
)


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="By default the first free one from 8501.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def dashboard(port: int | None, no_browser: bool) -> None:
    """Open the dashboard. Only this computer can reach it."""
    free = next(filter(_is_free, [port] if port else _USUAL_PORTS), None)
    if free is None:
        raise InputError(f"Port {port or _USUAL_PORTS[0]} is in use or not allowed. Choose another with --port.")
    from streamlit.web import cli as streamlit

    from kgreason.storage import ROOT

    if not no_browser:
        threading.Thread(target=_open_when_ready, args=[free], daemon=True).start()
    # In this process, so that however the command is stopped, no server is left behind.
    app = ROOT / "dashboard" / "app.py"
    streamlit.main(["run", str(app), f"--server.port={free}", *_SAFE], "streamlit", windows_expand_args=False)


def _is_free(port: int) -> bool:
    try:
        socket.create_server((_HOST, port)).close()
    except OSError:
        return False
    return True


def _open_when_ready(port: int) -> None:
    while True:
        with socket.socket() as probe:
            if probe.connect_ex((_HOST, port)) == 0:
                break
        time.sleep(0.1)
    webbrowser.open(f"http://{_HOST}:{port}")
