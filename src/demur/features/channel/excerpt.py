"""Entries as a reader is shown them: each with its corrections, and with what git now says of its refs.

What code adds stands between a header and the first blank line, where no body can put anything.
"""

from dataclasses import asdict, dataclass
from typing import Any

from demur.features.channel import refs
from demur.features.channel.mailbox import Mailbox
from demur.features.channel.model import Entry


@dataclass(frozen=True, slots=True)
class Shown:
    entry: Entry
    corrected_by: list[int]
    remarks: list[str]

    def as_text(self) -> str:
        notes = [f"corrects MSG-{self.entry.corrects}"] if self.entry.corrects else []
        notes += [f"corrected by MSG-{number}" for number in self.corrected_by]
        notes += [" ".join(remark.split()) for remark in self.remarks]
        return "\n".join([self.entry.header, *(f"> {note}" for note in notes), "", self.entry.body, ""])

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.entry.id,
            **asdict(self.entry),
            "corrected_by": self.corrected_by,
            "remarks": self.remarks,
        }


def excerpt(mailbox: Mailbox, thread: str | None = None, since: int | None = None) -> list[Shown]:
    """With neither `thread` nor `since`, the open thread."""
    if thread is None and since is not None:
        entries = mailbox.since(since)
    else:
        entries = [each for each in mailbox.thread(thread) if each.number > (since or 0)]
    corrections, remarks = mailbox.corrections(entries), refs.remarks(mailbox, entries)
    return [Shown(each, corrections.get(each.number, []), remarks.get(each.number, [])) for each in entries]
