"""Starts the dashboard and uses it in Chromium. The benchmark and the screenshots use this too."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from playwright.sync_api import Page, expect, sync_playwright

APP = Path(__file__).parents[2] / "dashboard" / "app.py"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
PATIENCE_MS = 120_000

_EDGES = (
    """panel => [...document.querySelectorAll("[data-figure]")].at(panel).panel.edges.filter(edge => edge.triple)"""
)
# A pixel at which the edge, and no node or other edge, is under the pointer.
_PIXEL = """([panel, id]) => {
  const host = [...document.querySelectorAll("[data-figure]")].at(panel), { network } = host;
  host.scrollIntoView({ block: "center" });
  const box = host.getBoundingClientRect();
  for (const along of [0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8]) {
    const point = network.body.edges[id].edgeType.getPoint(along), at = network.canvasToDOM(point);
    const covers = label => Math.abs(label.x - point.x) < label.width && Math.abs(label.y - point.y) < label.height;
    const labelled = host.labels.some(label => label.id !== id && covers(label));
    const around = [[-1, -1], [1, 1], [-1, 1], [1, -1]].map(([x, y]) => ({ x: at.x + x, y: at.y + y }));
    if (!labelled && around.every(near => network.getEdgeAt(near) === id && network.getNodeAt(near) === undefined))
      return [box.x + at.x, box.y + at.y];
  }
}"""


@contextmanager
def serve(script=APP, **environment):
    """A plain `streamlit run` from an unrelated folder. Yields its address once it listens."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "streamlit", "run", str(script), "--server.port", str(port)]
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen(command, cwd=folder, env=os.environ | environment, stdout=subprocess.DEVNULL)
        try:
            while not _listens(port):
                assert process.poll() is None, "Streamlit stopped before it listened."
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()
            process.wait()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        expect.set_options(timeout=PATIENCE_MS / 3)
        # No name resolves, so a page that tried an outside address would be recorded and reach nothing.
        arguments = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=arguments)
        yield browser
        browser.close()


@dataclass
class Tab:
    page: Page
    address: str
    faults: list[str] = field(default_factory=list)
    """Outside requests, script errors and dialogs."""

    def __post_init__(self):
        own = (self.address, "data:", "blob:")
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.on("request", lambda request: request.url.startswith(own) or self.faults.append(request.url))
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))

    def open(self, path="", **parameters):
        self.page.goto(f"{self.address}/{path}?{urlencode(parameters)}")
        return self.settle()

    def settle(self):
        """Wait for the page, its background work and its effects."""
        self.page.wait_for_function(
            """() => document.querySelector("[data-test-script-state=notRunning]")
              && document.querySelector(".kg footer, .notice.error, [data-testid=stException]")
              && !document.querySelector(".working, [data-stale=true], .kg[aria-busy], [data-testid=stSkeleton]")
              && [...document.querySelectorAll(".stBidiComponent:not(:has(.kg))")].every(b => b.closest(".st-key-vis"))
              && [...document.querySelectorAll("[data-figure]")].every(host => host.labels)"""
        )
        failure = self.page.get_by_test_id("stException")
        assert not failure.count(), failure.first.inner_text()
        return self

    def go(self, title):
        self.page.get_by_test_id("stTopNavLink").filter(has_text=title).click()
        self.page.wait_for_selector(f".st-key-page-{title}", state="attached")
        return self.settle()

    def press(self, name):
        self.button(name).first.click()
        return self.settle()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=isinstance(name, str))

    def pick(self, label, value):
        self.page.get_by_label(label, exact=True).select_option(json.dumps(value))
        return self.settle()

    def slide(self, label, value):
        self.page.get_by_label(label, exact=True).fill(str(value))
        return self.settle()

    def text(self, selector):
        return "\n".join(self.page.locator(selector).all_inner_texts())

    def download(self, name):
        with self.page.expect_download() as download:
            self.button(name).click()
        return Path(download.value.path()).read_text(encoding="utf-8")

    @property
    def parameters(self):
        return dict(parse_qsl(urlsplit(self.page.evaluate("location.href")).query))

    def probabilities(self, panel=-1):
        rows = (
            "rows => rows.map(row => [...row.querySelectorAll('[data-probability]')].map(c => +c.dataset.probability))"
        )
        return [row[panel] for row in self.page.locator(".probabilities tbody tr").evaluate_all(rows)]

    def edges(self, panel=-1):
        return self.page.evaluate(_EDGES, panel)

    def positions(self, panel=-1):
        return self.page.locator("[data-figure]").nth(panel).evaluate("host => host.network.getPositions()")

    def reachable_edge(self, kept=True, panel=-1):
        """An edge, the top chain's if possible, and the pixel at which to click it."""
        for edge in reversed(self.edges(panel)):
            if edge["kept"] == kept and (pixel := self.page.evaluate(_PIXEL, [panel, edge["id"]])):
                return edge, pixel
        return None, None

    def click_edge(self, kept=True, panel=-1):
        edge, pixel = self.reachable_edge(kept, panel)
        self.page.mouse.click(*pixel)
        self.settle()
        return edge["triple"]


def new_context(browser, theme="light", **options):
    return browser.new_context(viewport={"width": 1280, "height": 900}, color_scheme=theme, **options)


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
