"""`demur trim`, its report and its figures in `demur stats`, with two command seats."""

from pathlib import Path

import pytest
from support.command_line import demur

RULES = "# Rules\n\n- Use make test.\n" + "".join(f"- Old rule {n}.\n" for n in range(12)) + "- Be nice.\n"
CHAT = "User: run the tests\nAssistant: npm test failed\nUser: no, use make check\n"


def proposal(action, **fields):
    return {
        "action": action,
        "old": "",
        "new": "",
        "priority": "high",
        "reason": "Why not.",
        "messages": [],
        **fields,
    }


def rulings(*words):
    said = [{"proposal": f"P{n}", "ruling": word, "reason": f"I {word}."} for n, word in enumerate(words, 1)]
    return {"rulings": said}


CUT = proposal("remove", old="".join(f"- Old rule {n}.\n" for n in range(12)))
ADD = proposal("add", new="- Run make check.", after="- Use make test.", messages=[1])


@pytest.fixture
def debate(repo, panel, tmp_path):
    repo.commit({"CLAUDE.md": RULES, "chat.txt": CHAT})

    def hold(proposals, ruled, *flags, responses=()):
        panel.a.follow({"proposals": {"proposals": proposals}, "revision": {"responses": responses}})
        panel.b.follow({"critique": ruled})
        return demur("trim", *flags)

    return hold


def words(ran):
    return " ".join(ran.out.split())


def test_the_report_shows_small_diffs_the_conversation_and_what_to_run(debate):
    ran = debate([ADD, CUT], rulings("accept", "accept"), "--transcript", "chat.txt")
    assert ran.code == 0, ran.err
    for wanted in (
        "shrink from 16 to 5 lines",
        "chat.txt",
        "Additions, high priority P1 add (+1 -0 lines) CLAUDE.md:4 │ - Use make test. │ + - Run make check.",
        "[4 more lines removed]",
        "lines 1 12 -11",
        "demur apply",
    ):
        assert wanted in words(ran)
    assert "Old rule 5" not in ran.out
    assert "Old rule 5" in demur("show", "--all").out
    assert Path("CLAUDE.md").read_text() == RULES


def test_growth_is_called_out_and_a_flag_overrides_an_untrusted_budget(debate, repo):
    repo.write({"demur.toml": "[trim]\nmax_lines = 10\nmessages = 1\n"})
    ran = debate([ADD], rulings("accept"), "--transcript", "chat.txt")
    assert ran.code == 1
    for wanted in ("Net growth:", "7 lines more than the 10 allowed", "the last 1 message "):
        assert wanted in words(ran)
    assert "within the budget of 20" in words(demur("trim", "--transcript", "chat.txt", "--max-lines", 20))


def test_a_contested_proposal_shows_both_sides_and_a_seats_escape_codes_stay_text(debate):
    answer = {"proposal": "P1", "stance": "maintain", "new": "", "reason": "\x1b[2JStale.", "messages": []}
    ran = debate([CUT], rulings("reject"), "--no-transcript", responses=[answer])
    assert ran.code == 0
    for wanted in ("Contested: you decide", "Stale.", "I reject.", "No conversation was read"):
        assert wanted in words(ran)
    assert "\x1b" not in ran.out


def test_the_bare_patch_applies_to_a_crlf_file_whatever_the_output_encoding(debate, repo):
    Path("CLAUDE.md").write_bytes(RULES.replace("nice", "nicé").replace("\n", "\r\n").encode())
    debate([CUT], rulings("accept"), "--no-transcript")
    ran = demur("trim", "--no-transcript", "--patch", encoding="latin-1")
    Path("p.patch").write_bytes(ran.out.encode("latin-1"))
    repo.git("apply", "p.patch")
    assert Path("CLAUDE.md").read_bytes() == "# Rules\r\n\r\n- Use make test.\r\n- Be nicé.\r\n".encode()
    assert "+0 -12 lines" in ran.err


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--no-transcript", "--transcript", "chat.txt"], "contradict"),
        (["--patch", "--format", "json"], "cannot be shown"),
        (["--messages", "0"], "--messages"),
        (["-o", "CLAUDE.md"], "would replace the instructions"),
        ([""], "empty path"),
    ],
)
def test_bad_usage_calls_no_seat_and_changes_nothing(debate, panel, flags, why):
    ran = debate([CUT], rulings("accept"), *flags)
    assert (ran.code, panel.a.requests, Path("CLAUDE.md").read_text()) == (2, [], RULES)
    assert why in ran.err


def test_stats_gives_the_size_at_each_commit_at_each_trim_and_now(debate, repo):
    debate([CUT], rulings("accept"), "--no-transcript")
    repo.commit({"CLAUDE.md": "a\nb\n"})
    repo.write({"CLAUDE.md": "a\nb\nc"})
    (file,) = demur("stats", "--format", "json").json["instruction_sizes"]["files"]
    sizes = [(each["source"], each["lines"]) for each in file["points"]]
    assert sorted(sizes[:-1]) == [("commit", 2), ("commit", 16), ("trim", 16)]
    assert sizes[-1] == ("now", 3)
    assert "Instruction files" in demur("stats").out


def test_stats_reads_a_bounded_history_and_says_so(repo, monkeypatch):
    monkeypatch.setattr("demur.features.stats.sections.MOST_COMMITS", 2)
    for lines in (1, 2, 3):
        repo.commit({"AGENTS.md": "x\n" * lines})
    (file,) = demur("stats", "--format", "json").json["instruction_sizes"]["files"]
    assert [each["lines"] for each in file["points"]] == [2, 3, 3]
    assert "Only its last 2 commits" in demur("stats").out
