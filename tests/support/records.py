"""Entries and stored cases for tests of the record."""

from demur.cases.store.entries import Answered, Asked, Opened
from demur.seats.seat import Answer

MATERIAL = "total = price * quantity - discount\n" * 100


def opened(case, **brief):
    return Opened(case=case, protocol="review", version=1, title="A change", brief=brief, seats={})


def asked(seat, turn=None, **fields):
    usual = {"kind": "review", "system": "Review.", "material": MATERIAL, "task": "Find faults."}
    return Asked(turn=turn or seat, seat=seat, reply_schema={}, max_output_tokens=9, **usual | fields)


def answered(seat, words, turn=None):
    return Answered(turn=turn or seat, seat=seat, answer=Answer(text=words), reply={"claims": [words]})


def case_of(store, *entries):
    case = store.new_case()
    with store.open(case) as record:
        record.append(opened(case), *entries)
    return case
