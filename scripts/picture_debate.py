"""Draw docs/images/debate.png: the real screen, with scripted seats. Needs Chromium and DejaVu Sans Mono."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.chamber import Chamber, rules, says, settled  # noqa: E402

QUESTION = "Will one R7 server hold our 300 TB archive?"
SPEC = "R7 storage server\nFront bays: 12 x 3.5-inch\nLargest supported drive: 24 TB\n"
SPEECHES = {
    "ash": [
        says("Yes. The R7 takes 24 drives, so 20 TB disks give 400 TB after parity, with room to grow."),
        says("A second server doubles the cost to guard against a failure that backups already cover."),
        says("Twelve bays, then: 240 TB after parity. One server is not enough.", concedes=True),
    ],
    "birch": [
        says("Buy two. One chassis is one failure away from a week of restoring from tape."),
        says("Nobody has timed that restore.", demand="A measured time to restore 300 TB from backup."),
    ],
    "cedar": [
        says("It turns on the number of bays. I would read the spec sheet before ordering any disks."),
        says("The spec sheet says twelve bays, not twenty-four.", quote="Front bays: 12 x 3.5-inch"),
    ],
}
RULINGS = [rules("ash", "counter", 2), rules("birch", "counter", 4), rules("cedar", "ground", 1)]
RULINGS += [rules("ash", "counter", 6), rules("birch", "steelman", 4)]


async def drawn(folder: Path) -> str:
    (folder / "spec.txt").write_text(SPEC)
    chamber = Chamber(folder, SPEECHES, RULINGS)
    screen = chamber.screen(QUESTION, sources=["spec.txt"])
    async with screen.run_test(size=(120, 37)) as pilot:
        await settled(pilot)
        while len(screen.debate.turns) < 7:
            await pilot.press("enter")
            await settled(pilot)
        return screen.export_screenshot()


def main() -> None:
    browser = shutil.which("chromium") or sys.exit("Install Chromium, which turns the screen into a PNG.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        os.environ.clear()
        os.environ.update(HOME=name, PATH=os.defpath)
        svg = re.sub(r"@font-face \{.*?\}", "", asyncio.run(drawn(folder)), flags=re.DOTALL)
        width, height = (round(float(size)) for size in re.findall(r'viewBox="0 0 (\S+) (\S+)"', svg)[0])
        page = folder / "screen.html"
        svg = svg.replace("Fira Code", "DejaVu Sans Mono")
        page.write_text(f'<meta charset="utf-8"><body style="margin:0">{svg}', encoding="utf-8")
        flags = ["--headless", "--hide-scrollbars", "--default-background-color=00000000", *sys.argv[1:]]
        picture = [f"--window-size={width},{height}", f"--screenshot={ROOT / 'docs/images/debate.png'}"]
        subprocess.run([browser, *flags, *picture, page.as_uri()], check=True, capture_output=True)


if __name__ == "__main__":
    main()
