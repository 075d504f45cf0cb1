"""What a notification says: masked, inert and short.

Several services read markup and mentions even in what is sent as plain text, and no two escape alike.
So the characters that they act on are swapped for look-alikes, on which none acts.
Masking comes before shortening, since half a secret cannot be recognised.
"""

import re
import unicodedata
from collections.abc import Iterable

from demur.subjects.text.masking import mask
from demur.system.environment import secret_values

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
