"""Draws docs/images/ again, from the starter: `python -m scripts.screenshots`."""

import io
from pathlib import Path

from PIL import Image

from tests.dashboard.driver import Tab, chromium, new_context, serve

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def save(tab: Tab, name: str, last: str) -> None:
    """The page down to the end of the element `last`, in 256 colours."""
    page = tab.page
    page.set_viewport_size({"width": 1280, "height": 2400})
    page.mouse.move(0, 0)
    page.wait_for_timeout(1000)
    box = page.locator(last).first.bounding_box()
    shot = page.screenshot(clip={"x": 0, "y": 0, "width": 1280, "height": box["y"] + box["height"] + 8})
    IMAGES.mkdir(exist_ok=True)
    Image.open(io.BytesIO(shot)).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(
        IMAGES / name, optimize=True
    )


def main() -> None:
    with serve() as address, chromium() as browser:
        light, dark = (Tab(new_context(browser, theme).new_page(), address) for theme in ("light", "dark"))
        save(light.open(), "question.png", ".columns:has(.chains)")
        save(light.go("Overview"), "overview.png", "table.questions tr:nth-child(5)")
        dark.open().click_edge()
        save(dark, "what-if.png", ".edits")


if __name__ == "__main__":
    main()
