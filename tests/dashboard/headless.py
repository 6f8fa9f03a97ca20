"""The dashboard under AppTest, which runs no JavaScript: a press hands the control's event to its handler."""

import html
import json
import re
import time

from streamlit import config
from streamlit.testing.v1 import AppTest

_SCRIPT = """
import streamlit as st
from components.board import handle
from components.shell import run

if event := st.session_state.pop("event", None):
    handle(event)
run()
"""


def use_runner_settings():
    """As in the app's config.toml, which AppTest does not read."""
    for name in ("magicEnabled", "postScriptGC"):
        config.set_option(f"runner.{name}", False)


class Session:
    def __init__(self, page="Question", wait=True, **parameters):
        self.test, self.page = AppTest.from_string(_SCRIPT, default_timeout=300), page
        self.test.query_params.update(parameters)
        self.run(wait)

    def run(self, wait=True):
        while True:
            self.test.session_state["page"] = self.page
            self.test.run()
            assert not self.test.exception, self.test.exception[0].stack_trace
            if not wait or "card working" not in self.html:
                return self
            time.sleep(0.3)

    def send(self, *event):
        self.test.session_state["event"] = list(event)
        return self.run()

    def press(self, label):
        pattern = rf'<button data-click="([^"]*)"[^>]*>(?:<[^>]*>)*{re.escape(label)}'
        return self.send(*json.loads(html.unescape(re.search(pattern, self.html)[1])))

    @property
    def boards(self):
        return [json.loads(element.proto.json) for element in self.test.get("bidi_component") if element.proto.json]

    @property
    def html(self):
        static = [
            element.proto.body for element in self.test.get("html") if not element.proto.body.startswith("<style")
        ]
        return "".join([*(board["html"] for board in self.boards), *static])

    @property
    def text(self):
        return html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"</(td|p|div|li|h\d)>", " ", self.html)))

    @property
    def view(self):
        return self.test.session_state["view"]

    @property
    def figure(self):
        return next(board["figures"]["main"] for board in self.boards if board["figures"])

    def probabilities(self, panel=-1):
        rows = re.findall(r"<tr>(.*?)</tr>", re.search(r'class="probabilities">.*?<tbody>(.*?)</tbody>', self.html)[1])
        return [float(re.findall(r'data-probability="([^"]*)"', row)[panel]) for row in rows]
