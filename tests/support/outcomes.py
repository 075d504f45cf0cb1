"""Outcomes to report on."""

from demur.cases.outcome import Exchange, Failure, Pending, Transcript, Usage
from demur.features.review.protocol import outcome as types
from demur.features.review.protocol import plan
from demur.subjects.text.queries import CheckResult, Place
from demur.subjects.text.subject import Skipped

CASE = "20260301-7f3a"
CODE = (
    "    if attempts > limit:\n        raise TooManyAttempts(user.name, attempts, limit, retry_after=window)"
)
WHY = "With `limit = 3`, a fourth attempt is let through, because the count is compared before it grows."


def place(file="src/auth/throttle.py", line=99, excerpt=CODE, **more):
    return Place(file=file, line=line, end_line=line, excerpt=excerpt, **more)


def position(seat, stance, reason, **more):
    return types.Position(seat=seat, round=int(stance != "claim"), stance=stance, reason=reason, **more)


def claim(name="C1", status="unchallenged", severity="major", responses=(), **more):
    at = more.pop("place", place())
    fields = {"title": "One attempt too many is allowed", "reason": WHY, "quote": CODE, "raised_by": ("a",)}
    fields |= {"file": at.file if at else "gone.py", "line": at and at.line, **more}
    first = position("a", "claim", fields["reason"], severity=severity)
    return types.Claim(
        id=name, status=status, severity=severity, place=at, positions=(first, *responses), **fields
    )


def review(verdict="pass", **more):
    fields = {
        "case": CASE,
        "title": "throttle-logins against main",
        "rubric": "code",
        "complete": True,
        "closed": True,
        "coverage": types.Coverage(read=("src/auth/throttle.py",), parts=1),
        "sealed": tuple(types.Opinion(seat=seat, verdict="approve") for seat in "ab"),
        "usage": Usage(calls=2, input_tokens=9000, output_tokens=400, cost=0.031),
    }
    return types.Review(verdict=verdict, **fields | more)


def pending(seat, turn):
    return Pending(case=CASE, turn=turn, seat=seat, kind="review", system="", prompt="", schema={})


def busy():
    lock = place("src/auth/store.py", 12, "with self.lock:", within="repository")
    dispute = position("b", "dispute", "The caller holds the lock.", evidence="found", place=lock)
    maintain = position("a", "maintain", "The reset job does not.", evidence="absent", quote="reset()")
    agree = position("b", "agree", "The test counts four.", evidence="found", place=lock)
    return review(
        "fail",
        rounds=2,
        claims=(
            claim("C1", severity="minor", title="The audit line is gone", place=place(side="old")),
            claim("C2", "confirmed", "blocker", [agree]),
            claim("C3", "contested", responses=[dispute, maintain], title="The counter races"),
            claim("C4", "withdrawn", title="Given up"),
            claim("C5", "unsupported", "minor", title="Made up", place=None),
        ),
        dropped=(
            types.Dropped(seat="b", title="Let go", severity="minor", file="x.py", quote="q", reason="r"),
        ),
        checks=(
            CheckResult(name="tests", result="failed", detail="exit 1", output="1 failed", time="12:00"),
        ),
        coverage=types.Coverage(
            read=("src/auth/throttle.py",),
            skipped=(Skipped(file="logo.png", reason="binary", harmless=True),),
            parts=2,
        ),
        sealed=(
            types.Opinion(seat="a", model="some-model-large", lab="one", verdict="request_changes", claims=5),
            types.Opinion(seat="b", verdict="approve"),
        ),
        changes=(types.Change(claim="C2", change="confirmed"), types.Change(claim="C4", change="withdrawn")),
        conduct=types.Conduct(responses=3, with_evidence=2, without_quote=1),
        warnings=("Both seats come from one lab.",),
        usage_by_kind={
            "review": Usage(calls=2, cost=0.5),
            "cross": Usage(calls=2, cost=0.25),
            "defence": Usage(calls=1, cost=0.5),
        },
    )


def saying(text):
    """A review, a transcript and an estimate with this text wherever a model or a diff has a say."""
    at = place(text, 1, text)
    said = [
        position(text, "dispute", text, evidence="found", place=at),
        position(text, "maintain", text, evidence="absent", quote=text),
    ]
    skipped = (Skipped(file=text, reason=text),)
    seat = plan.SeatEstimate(seat=text, model=text, lab=text, input_tokens=1, cost=None, most_cost=None)
    return [
        review(
            "fail",
            title=text,
            notice="Notice " + text,
            warnings=(text,),
            failures=(Failure(turn=text, seat=text, cause="x", reason=text),),
            claims=tuple(
                claim("C1", status, responses=said, title=text, reason=text, place=at)
                for status in ("confirmed", "contested", "withdrawn")
            ),
            checks=(CheckResult(name=text, result="failed", detail=text, output="$" + text, time="now"),),
            coverage=types.Coverage(read=(text,), skipped=skipped),
            sealed=(types.Opinion(seat=text, model=text, verdict=None),),
        ),
        Transcript(
            case=CASE,
            exchanges=(Exchange(turn=text, seat=text, kind="review", system="s", prompt=text, reply=text),),
        ),
        plan.Estimate(
            title=text,
            rubric="code",
            parts=(plan.PartEstimate(files=(text, text), tokens=1),),
            skipped=skipped,
            seats=(seat,),
            fewest_calls=1,
            most_calls=3,
        ),
    ]
