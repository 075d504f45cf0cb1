"""Closed trims with given proposals, placed in the real files and stored in a real record."""

from pathlib import Path

from demur.cases.reuse import signed
from demur.cases.store.entries import Closed, Opened
from demur.cases.store.store import Store
from demur.features.trim.protocol.outcome import Proposal, Trim
from demur.features.trim.protocol.placement import place
from demur.subjects.repo.instructions import read_instructions
from demur.subjects.text.edits import Edit


def proposal(instructions, name, /, status="accepted", edit=None, **draft):
    edit = edit or place(instructions, **draft)
    assert isinstance(edit, Edit), edit
    return Proposal(id=name, status=status, ending="agreed", edits=(edit,), **draft)


def closed_trim(*drafts, cwd=None, sign=True):
    cwd = cwd or Path.cwd()
    instructions = read_instructions(cwd)
    proposals = tuple(proposal(instructions, f"P{n}", **each) for n, each in enumerate(drafts, 1))
    outcome = Trim(verdict="done", complete=True, closed=True, proposals=proposals, instructions=instructions)
    store = Store.locate(cwd, None)
    with store.open(store.new_case()) as record:
        opened = Opened(case=record.case, protocol="trim", version=1, title="trim", brief={}, seats={})
        record.append(signed(opened) if sign else opened, Closed(outcome=outcome.model_dump(mode="json")))
        return record.case
