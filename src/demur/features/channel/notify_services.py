"""Sending a notification through Apprise, with its text masked, stripped of markup and then shortened.

Services read markup and mentions even in plain text, so those characters are swapped for look-alikes.
No error repeats a URL or a server's answer, which may hold a token: it gives the URL's place in the list.
"""

from __future__ import annotations

import logging
import os
import re
import threading
import unicodedata
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from string import Template
from typing import TYPE_CHECKING

from demur.errors import DemurError
from demur.subjects.text.masking.api import mask
from demur.system.environment import secret_values
from demur.system.extras import install_command

if TYPE_CHECKING:
    from apprise import NotifyBase

LOOK_ALIKES = str.maketrans(
    "@<>*`~_|#&[", "\uff20\u2039\u203a\u2217\u02cb\u223c\uff3f\u00a6\uff03\uff06\uff3b"
)
ACTIVE = re.compile(
    r"""[<>*`~]
    | (?<![^\W_])@ | @(?![0-9a-f]{7,40}\b)      # all but branch@commit
    | (?<![^\W_])_ | _(?![^\W_])                # all but snake_case
    | \|(?=\|) | (?<!\w)\#(?!\d) | &(?=\#?\w{1,32};)
    | \[(?=(?:url|img|b|i|u|code|quote)[]=])""",
    re.VERBOSE,
)
CUT = "\u2026 (shortened)"


def masked(text: str, known: Iterable[str] = ()) -> str:
    """Unseen characters go first: one inside a key would hide it from masking, but not from a reader."""
    lines = "\n".join(text.splitlines())
    seen = "".join(c for c in lines if c in "\n\t" or unicodedata.category(c) not in ("Cc", "Cf", "Cs"))
    return mask(seen, [*known, *secret_values()])[0]


def plain(text: str, room: int, known: Iterable[str] = ()) -> str:
    """At most `room` bytes of UTF-8, which is within the limit however a service counts."""
    inert = ACTIVE.sub(lambda match: match[0].translate(LOOK_ALIKES), masked(text, known))
    data = re.sub(r"\](?=[(:])", "] ", inert).strip().encode()
    if len(data) <= room:
        return data.decode()
    ending = CUT if room > 2 * len(CUT) else ""
    return data[: max(0, room - len(ending.encode()))].decode(errors="ignore") + ending


LONGEST_BODY = 3000
LONGEST_TITLE = 150
SEND_SECONDS = 60
REFUSALS_OF_CONTENT = (400, 413, 422)


class Undelivered(DemurError):
    def __init__(self, place: int, service: str, status: int | None) -> None:
        cause = f"answered HTTP {status}" if status else "did not take the message"
        super().__init__(f"notify URL {place} ({service}) {cause}. Check the URL and the network.")
        self.status = status


def expand(urls: Sequence[str]) -> list[str]:
    if not isinstance(urls, list | tuple) or not all(isinstance(url, str) for url in urls):
        raise DemurError('notify must be a list of Apprise URLs, such as ["$DEMUR_NOTIFY_URL"].')
    expanded = []
    for place, url in enumerate(urls, 1):
        template = Template(url)
        for name in template.get_identifiers():
            if not os.environ.get(name, "").strip():
                # What follows a dollar sign inside a password is part of the password.
                shown = f"${name}" if re.fullmatch(r"[A-Z_]+[A-Z_\d]*", name) else "a variable"
                raise DemurError(
                    f"notify URL {place} uses {shown}, which is not set. "
                    "Set it where the watcher runs, or write $$ for a dollar sign."
                )
        values = {name: os.environ[name].strip() for name in template.get_identifiers()}
        expanded.append(template.safe_substitute(values).strip())
    return expanded


def require_apprise() -> None:
    if find_spec("apprise") is None:
        raise DemurError(f"notifications need an extra. Run: {install_command('notify')}")


def connect(url: str, place: int) -> NotifyBase:
    """Checks the URL's form, and sends nothing."""
    require_apprise()
    import apprise

    asset = apprise.AppriseAsset(app_id="demur", app_desc="demur")
    log, here = logging.getLogger("apprise"), threading.get_ident()

    def from_elsewhere(record: logging.LogRecord) -> bool:
        """Apprise logs a URL that it cannot read in full."""
        return record.thread != here

    log.addFilter(from_elsewhere)
    try:
        service = apprise.Apprise.instantiate(url, asset=asset)
    finally:
        log.removeFilter(from_elsewhere)
    if service is None or not service.enabled:
        raise DemurError(
            f"notify URL {place} is not one that Apprise can use here. "
            "Write it like ntfys://HOST/TOPIC or tgram://BOT_TOKEN/CHAT_ID; `apprise --details` lists all."
        )
    return service


def send(service: NotifyBase, place: int, title: str, body: str, *, urgent: bool, known: list[str]) -> None:
    """`known` values are masked. Raises `Undelivered`."""
    import apprise

    room = min(service.body_maxlen, LONGEST_BODY)
    if service.title_maxlen > 0:
        title = plain(title, min(service.title_maxlen, LONGEST_TITLE), known)
    else:
        title, body = "", f"{title}\n{body}"
    text = plain(body, room, known) or "(no text)"
    try:
        _notify(
            service, place, title, text, apprise.NotifyType.WARNING if urgent else apprise.NotifyType.INFO
        )
    except Undelivered as error:
        if error.status not in REFUSALS_OF_CONTENT:
            raise
        # One text that a service will never take must not hold back all that follow it.
        heading = title or text.partition("\n")[0]
        notice = plain(f"{heading}\nThe service refused this text. Read it in the channel.", room)
        _notify(service, place, title, notice, apprise.NotifyType.WARNING)


def _notify(service: NotifyBase, place: int, title: str, body: str, kind: str) -> None:
    import apprise

    # Apprise counts a failure at an optional URL as a success, and it would never be retried.
    service.optional = False
    with apprise.Apprise(service).notify(
        body, title, kind, body_format="text", interpret_escapes=False, timeout=SEND_SECONDS
    ) as result:
        if not result:
            status = re.search(r"error=([1-5]\d\d)\b", " ".join(line.message for line in result.logs()))
            raise Undelivered(place, str(service.service_name), int(status[1]) if status else None)
