"""Whether an objection may be sent: it quotes the work, is about the work, and would change something."""

import re

from demur.features.counter_read.protocol.outcome import Idleness
from demur.features.counter_read.protocol.replies import Raised
from demur.subjects.text.queries import Place

_HOLLOW = """
a about above actually all already also am an and any anything applicable apply are as at be because been
better but by can change changed changes consequence consequences correct could d did didn differ difference
different differently do does doesn don effect either else etc for from good happen happens has have here i
idk if impact improve improved improvement improves in is isn it its just know likely little ll m material
materially matter matters maybe mean means might minor much n na negligible nil no none not nothing null of
on or outcome particular per point possibly practical practically practice probably real really remain remains
result right s said same see significant significantly so some something stated stay stays still substantial
sure t tba tbd that the then there thing things this to todo true unaffected unchanged unclear unknown very
was way we whatsoever will with won would yes
"""
_HOLLOW_WORDS = frozenset(_HOLLOW.split())
_DENIAL = re.compile(
    r"\W*(?:if i(?: am|'m) right\W*)?(?:nothing|none|n/a|no (?:change|impact|effect|difference))"
    r"(?: (?:really|much|would|will|changes?))*\s*(?:[,;:.(\u2013\u2014]|- )",
    re.IGNORECASE,
)
_WORD = re.compile(r"[\u2e80-\u9fff]|[^\W_\u2e80-\u9fff]+")
_TEST_FILE = re.compile(
    r"(?i:(?:^|/)(?:tests?|__tests__|spec|e2e)/|(?:^|/)(?:test_[^/]*|conftest\.py|tests?\.\w+)$"
    r"|[._-](?:tests?|spec)\.\w+$)|[a-z]Tests?\.\w+$"
)
_PROSE = (".md", ".markdown", ".rst", ".adoc", ".txt")


def why_idle(raised: Raised | None, place: Place | None) -> Idleness | None:
    if raised is None or not _WORD.search(raised.point):
        return "no_point"
    if raised.target == "check" and not (place and is_test(place.file)):
        return "about_a_check"
    if place is None:
        return "quote_absent"
    if _DENIAL.match(raised.if_right) or not _substance(raised.if_right) - _substance(raised.point):
        return "no_consequence"
    return None


def is_test(path: str) -> bool:
    return bool(_TEST_FILE.search(path)) and not path.lower().endswith(_PROSE)


def _substance(text: str) -> set[str]:
    """The words that say something, without their endings."""
    words = set(_WORD.findall(text.casefold())) - _HOLLOW_WORDS
    return {re.sub(r"(?<=...)(?:ing|ed|es|s|e)$", "", word) for word in words}
