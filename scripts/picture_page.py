"""Draw docs/images/review.png: the page of the recorded review in examples/recording."""

import os
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.browser import chromium  # noqa: E402
from support.command_line import ended, started  # noqa: E402


def main() -> None:
    with tempfile.TemporaryDirectory() as name, chromium(dict(os.environ)) as browser:
        os.environ.clear()
        os.environ.update(HOME=name, PATH=os.defpath)
        report = Path(name) / "review.html"
        with started("show", "--store", "examples/recording", "--output", str(report), cwd=ROOT) as child:
            ran = ended(child)
        if not report.is_file():
            sys.exit(ran.err)
        page = browser.new_page(viewport={"width": 1100, "height": 800})
        page.goto(report.as_uri())
        first = page.locator(".claim").first.bounding_box()
        clip = {"x": 0, "y": 0, "width": 1100, "height": first["y"] + first["height"] + 10}
        page.screenshot(path=ROOT / "docs/images/review.png", full_page=True, clip=clip)


if __name__ == "__main__":
    main()
