"""`demur debate` from the command to the report, with seats behind a server on loopback."""

import json
import os
import pty
import re
import select
import shlex
import termios
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from support.changes import BUG, GUARD
from support.command_line import PATIENCE, demur, started
from support.model_server import ModelServer
from support.seats import claim, every, finds, scripted, served
from support.stories import (
    CHANGE,
    DEMANDS,
    DISSENT,
    ROUND_TWO,
    SPEC,
    SURE,
    laundering,
    ruling,
    says,
    synthesis,
)

pytestmark = pytest.mark.integration

ROLES = ("--seat", "a", "--seat", "b", "--referee", "ref", "--synthesizer", "syn")
FORMATS = ("text", "markdown")
OPENINGS = {
    "a": {
        "speech": [says("The server takes twenty-four drive bays."), says("I have sold dozens of them.", 2)]
    },
    "b": {"speech": [says("Count on fewer than that."), says("Twenty-four sounds like another chassis.", 1)]},
}


@pytest.fixture
def chamber(repo, user_config):
    repo.commit({"spec.md": f"# R740xd2\n\n{SPEC}\n"})
    with ExitStack() as stack:

        def hold(scripts, *flags):
            server = stack.enter_context(ModelServer(scripted(scripts)))
            user_config({name: served(server, name) for name in ("a", "b", "ref", "syn")})
            return demur("debate", "How many drives does the server take?", *ROLES, *flags)

        yield hold


def words(ran):
    """Without the layout and the markup."""
    return " ".join(re.sub(r"[*`\\]", "", ran.out).split())


def after_openings(a=(), b=(), rulings=()):
    return {
        "a": {"speech": [*OPENINGS["a"]["speech"], *a]},
        "b": {"speech": [*OPENINGS["b"]["speech"], *b]},
        "ref": {"referee": [*ROUND_TWO, *(rulings or [ruling("a", "counter", 4)])]},
        "syn": {"synthesis": synthesis("It takes twelve.")},
    }


def steer(ran, action, **changes):
    """Runs the command that the report printed for this action."""
    line = next(each for each in ran.out.splitlines() if f'"action": "{action}"' in each)
    _, _, reply, _, _, *arguments = shlex.split(line)
    return demur(*arguments, stdin=json.dumps(json.loads(reply) | changes))


def test_a_wrong_figure_is_corrected_from_a_source(chamber):
    scripts = after_openings(
        a=[
            says("Which document gives a smaller number?", 4),
            says("I misremembered: twelve.", 6, concedes=True),
        ],
        b=[says("The datasheet lists half as many.", 1, quote=SPEC)],
        rulings=[ruling("a", "question", 4), ruling("b", "ground", 1), ruling("a", "counter", 6), ruling()],
    )
    ran = chamber(scripts, "--auto", "--source", "spec.md")
    assert ran.code == 0, ran.out + ran.err
    for form in FORMATS:
        shown = words(demur("show", "--format", form))
        for wanted in ("It takes twelve.", CHANGE, "Quote found at spec.md:3", SPEC, "a changed its mind"):
            assert wanted in shown
        assert "rests on an unmet" not in shown
        assert "Which document" not in shown
        assert "Which document" in words(demur("show", "--all", "--format", form))
    outcome = demur("show", "--format", "json").json
    assert outcome["turns"][5]["place"]["line"] == 3
    assert (outcome["answer"], outcome["dissent"], outcome["unmet_demands"]) == ("It takes twelve.", [], [])


def test_unanswered_demands_a_dropped_turn_and_a_confident_answer_are_all_shown(chamber):
    ran = chamber(laundering(), "--auto")
    assert ran.code == 3, ran.out + ran.err
    for form in FORMATS:
        for flags in ((), ("--all",)):
            above = words(demur("show", "--format", form, *flags)).partition("Transcript")[0]
            for wanted in (SURE, CHANGE, DISSENT, *DEMANDS, "4 unmet demands", "Turn 7 (a) failed"):
                assert wanted in above
            assert above.index("rests on an unmet demand") < above.index(SURE)
    outcome = demur("show", "--format", "json").json
    assert [(each["number"], each["failed"]) for each in outcome["turns"]] == [
        (n, n == 7) for n in range(1, 11)
    ]
    assert [each["text"] for each in outcome["unmet_demands"]] == list(DEMANDS)
    assert DISSENT in [each["text"] for each in outcome["dissent"]]
    assert (outcome["answer"], outcome["rests_on_unmet_demand"]) == (SURE, True)
    assert demur("verify").code == 0


def test_an_ordered_concession_is_not_called_a_changed_mind(chamber):
    scripts = after_openings(
        a=[says("Very well, you win.", 4, concedes=True)], rulings=[ruling("a", "concede", 4), ruling()]
    )
    assert "conceded because it was told to" in words(chamber(scripts, "--auto"))
    assert not re.search("chang(ed|ing) its mind", words(demur("show", "--all")))


def test_each_command_printed_for_the_chair_works_and_a_decision_keeps_the_dissent(chamber):
    more = ["Rear cages add capacity.", "Firmware limits matter too.", "Ask the vendor today."]
    scripts = after_openings(a=map(says, more), b=[says(f"No: {each[::-1]}") for each in more])
    ran = chamber(scripts, "--store", "my cases")
    for wanted in (
        "WAITING: for the chair",
        "1 earlier turn",
        "I have sold dozens",
        "suggests: a, to counter turn 4",
    ):
        assert wanted in words(ran)
    for action in ("accept", "direct", "challenge", "interject", "source"):
        ran = steer(ran, action)
        assert ran.code == 4, ran.err
        assert "not used" not in words(ran).lower()
    ran = steer(ran, "decide", text="Buy the small one.")
    assert ran.code == 0, ran.err
    for wanted in ("D1. Buy the small one.", "Standing dissent", "6 steers"):
        assert wanted in words(ran)


def test_a_steer_that_cannot_be_used_is_said_and_the_chair_may_still_end(chamber):
    ran = steer(chamber(after_openings()), "direct", target=99)
    assert "Your last steer was not used" in words(ran)
    assert "It takes twelve." in words(steer(ran, "end"))


def on_screen(*arguments, keys):
    """As a child in a terminal. Types each key once its cue is drawn, and gives what follows the screen."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 120))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with (
        started(*arguments, **streams, env={**os.environ, "TERM": "xterm", "NO_COLOR": "1"}) as child,
        os.fdopen(ours, "r+b", 0) as terminal,
    ):
        os.close(theirs)
        drawn, left = b"", list(keys.items())
        # Linux ends a terminal's output with an error.
        with suppress(OSError):
            while select.select([terminal], [], [], PATIENCE)[0] and (more := terminal.read(65536)):
                drawn += more
                if left and left[0][0].encode() in drawn:
                    terminal.write(left.pop(0)[1].encode())
        return child.wait(1), " ".join(drawn.rpartition(b"\x1b[?1049l")[2].decode().split())


@pytest.mark.integration
def test_in_a_terminal_quitting_prints_how_to_resume_and_resuming_ends_in_the_report(chamber):
    chamber(after_openings())
    code, after = on_screen("debate", "How many?", *ROLES, keys={"suggests": "q"})
    assert code == 4
    case = re.search(r"demur resume (\S+)", after)[1]
    code, after = on_screen(
        "resume", case, keys={"suggests": "e", "write the synthesis": "\r", "twelve": "q"}
    )
    assert code == 0
    assert "It takes twelve." in after
    assert "Standing dissent" in after


def test_the_command_beside_a_contested_finding_takes_it_into_a_debate(change, panel):
    speech = [says("It divides by zero."), says("The guard comes too late.")]
    panel.a.follow({"review": finds(claim(BUG, "pay.py")), "speech": speech, "referee": ruling()})
    panel.b.follow({"cross": every("dispute", GUARD), "speech": speech[::-1], "referee": ruling()})
    line = next(each for each in demur("review").out.splitlines() if "demur debate --from" in each)
    ran = demur(*shlex.split(line)[1:], "--format", "json")
    assert ran.code == 4, ran.err
    assert ran.json["origin"] == line.split()[-1]
    assert BUG in next(each for each in panel.b.requests if each["kind"] == "speech")["prompt"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "question"),
        (("-",), "question"),
        (("Why?", "--seat", "a"), "two"),
        (("Why?", "--source", "gone.md"), "gone.md"),
        (("Why?", "--source", "spec.md", "--output", "spec.md"), "overwrite"),
        (("--from", "nonsense"), "CASE:CLAIM"),
    ],
)
def test_bad_input_is_refused_before_any_call(repo, panel, arguments, cause):
    Path("spec.md").write_text(SPEC)
    ran = demur("debate", *arguments)
    assert (ran.code, panel.a.requests) == (2, [])
    assert cause in ran.err
