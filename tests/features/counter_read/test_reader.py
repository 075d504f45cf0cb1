import pytest

from demur.features.counter_read.protocol.models import ObjectionReply
from demur.features.counter_read.protocol.reader import why_idle
from demur.subjects.text.queries import Place

POINT = "The migration drops the index."


def judged(if_right, target="work", file="plan.md"):
    place = Place(file=file, line=1, end_line=1, excerpt="x")
    return why_idle(ObjectionReply(point=POINT, quote="x", if_right=if_right, target=target), place)


@pytest.mark.parametrize(
    "filler",
    [
        *("", " - ", "N/A", "Nothing.", "TBD", "The outcome would not change.", "It would be better."),
        *("Nothing really, it is only style.", POINT, "If I am right, the migration would drop the index!"),
    ],
)
def test_a_filler_or_a_repeat_of_the_point_is_no_consequence(filler):
    assert judged(filler) == "no_consequence"


@pytest.mark.parametrize(
    "said", ["Data loss.", "Nothing gets saved.", "None of the rows load.", "查询会超时"]
)
def test_a_short_or_negative_consequence_is_still_one(said):
    assert judged(said) is None


@pytest.mark.parametrize("file", ["tests/pay.py", "test_pay.py", "pay_test.go", "a.spec.ts", "PayTest.java"])
def test_a_test_in_the_subject_is_work(file):
    assert judged("Refunds double.", "check", file) is None


@pytest.mark.parametrize("file", ["latest.py", "contest/pay.py", "test_plan.md"])
def test_elsewhere_an_objection_to_the_checking_is_idle(file):
    assert judged("Refunds double.", "check", file) == "about_a_check"
