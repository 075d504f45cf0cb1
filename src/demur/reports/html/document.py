"""The file around a page's parts.

Its policy allows its own style and script, by hash, and nothing else. It is ASCII, so no encoding can
garble it, and it holds nothing that a CI runner would obey in a log.
"""

import re
from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from importlib.resources import files
from typing import NamedTuple

from demur.reports.html.markup import name

_RUNNER = re.compile(r":(?=:)|(?<=##)\[|(?<=##vso)\[", re.IGNORECASE)


class Part(NamedTuple):
    id: str
    label: str
    """Its link in the bar at the top, if it has one."""
    html: str


def whole(title: str, parts: Sequence[Part]) -> str:
    style, script = (files(__package__).joinpath(each).read_text("ascii") for each in ("page.css", "page.js"))
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    shown = [part for part in parts if part.html]
    links = "".join(f'<a href="#{part.id}">{part.label}</a>' for part in shown if part.label)
    main = "\n".join(f'<div class="part" id="{part.id}">{part.html}</div>' for part in shown)
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{_inert(name(title))}</title>
<link rel="icon" href="data:,">
<style>{style}</style>
</head>
<body>
<header class="bar"><b>demur</b><nav aria-label="Parts of this page">{links}</nav>
<button id="theme" type="button" aria-label="Switch between light and dark" hidden>&#9680;</button></header>
<main>
{_inert(main)}
</main>
<script>{script}</script>
</body>
</html>
"""


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def _inert(html: str) -> str:
    return _RUNNER.sub(lambda mark: f"&#{ord(mark[0])};", html).encode("ascii", "xmlcharrefreplace").decode()
