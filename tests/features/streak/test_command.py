import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.command_line import demur, stored_bytes
from support.manual import TOP

from demur.cases.project import Project
from demur.features.streak import log
from demur.features.streak.api import describe_goal_and_streak, streak

FROZEN = (TOP / "tests" / "fixtures" / "streak-format-1.jsonl").read_text()
LOG = Path(".demur/streak.jsonl")


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=datetime(2026, 3, 31, 8, tzinfo=UTC))
    monkeypatch.setattr(log, "now", lambda: clock.now)
    return clock


def configure(script="true", more=""):
    Path("demur.toml").write_text(f"{more}\n[checks]\nhealth = {json.dumps(['sh', '-c', script])}\n")
    assert demur("trust").code == 0


def save(data):
    LOG.parent.mkdir(exist_ok=True)
    LOG.write_bytes(data if isinstance(data, bytes) else data.encode())


def test_a_log_in_the_first_format_still_gives_its_count_and_calendar():
    save(FROZEN)
    assert demur("streak").out.splitlines()[:6] == [
        "Streak: 3 green days without intervention. Best: 3.",
        "Last reset on 2026-03-27 by an intervention (reinicié el importador).",
        "",
        "Week of      Mo   Tu   We   Th   Fr   Sa   Su",
        "2026-03-23   +    x    ?    .    !    +    +",
        "2026-03-30   +    _",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("ending", ["\r\n", ""])
def test_a_log_saved_by_an_editor_is_read_and_added_to(encoding, ending):
    save(before := (FROZEN.strip().replace("\n", "\r\n") + ending).encode(encoding))
    log.append(LOG.parent, "passed", "", "Europe/Madrid")
    assert (streak().count, streak().warnings) == (4, ())
    assert LOG.read_bytes().startswith(before)


@pytest.mark.parametrize("tail", [b'{"format": 1, "kind": "passed", "tim', bytes(40), b'{"for\xc3'])
def test_a_torn_last_line_is_kept_and_costs_nothing(tail):
    save(before := FROZEN.encode() + tail)
    assert "cut short" in streak().warnings[0]
    log.append(LOG.parent, "passed", "", "Europe/Madrid")
    assert (streak().count, streak().warnings) == (4, ())
    assert LOG.read_bytes().startswith(before)


@pytest.mark.parametrize(
    "line",
    [
        "<<<<<<< HEAD\n",
        "[1]\n",
        '{"format": 1, "kind": "fai',
        '{"format": 1, "kind": "passed", "time": "2026-03-31T05:00:00"}\n',
        '{"format": 1, "kind": "passed", "time": "0001-01-01T00:00:00+14:00"}\n',
    ],
)
def test_a_line_that_may_have_been_a_reset_costs_one_day(line, clock):
    save(FROZEN + line)
    for _ in range(2):
        log.append(LOG.parent, "passed", "", "Europe/Madrid")
        clock.now += timedelta(days=1)
    assert (streak().count, streak().last_reset.detail) == (1, "line 10 of streak.jsonl cannot be read")
    assert streak().warnings[0].startswith("Line 10 of ")


@pytest.mark.parametrize("action", [(), ("check",), ("intervene", "why")])
def test_a_newer_format_is_refused_before_anything_runs(action):
    configure(": > ran")
    save(before := FROZEN + '{"format": 2}\n')
    ran = demur("streak", *action)
    assert (ran.code, LOG.read_text(), Path("ran").exists()) == (2, before, False)
    assert "Upgrade demur" in ran.err


def test_writers_at_once_lose_nothing_and_mend_a_torn_line_once():
    save('{"form')
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: log.append(LOG.parent, "intervention", str(n), "UTC"), range(32)))
    assert sorted(int(each.detail) for each in log.read(LOG.parent).entries) == list(range(32))
    assert LOG.read_text().count("after_torn") == 1


@pytest.mark.parametrize(
    ("check", "code", "state"),
    [
        ('["true"]', 0, "green"),
        ('["false"]', 1, "red"),
        ('["./missing"]', 3, "could_not_run"),
        ('["sh", "-c", "missing"]', 3, "could_not_run"),
        ('{ command = ["sleep", "60"], timeout = 0.05 }', 3, "could_not_run"),
    ],
)
def test_the_exit_code_and_the_day_follow_the_check(check, code, state):
    Path("own.toml").write_text(f"[checks]\nhealth = {check}")
    ran = demur("streak", "check", "--config", "own.toml", "--format", "json")
    assert (ran.code, ran.json["days"][0]["state"], ran.json["count"]) == (code, state, int(code == 0))


def test_the_check_sees_the_live_project_and_its_passwords_but_no_seats_key(repo, monkeypatch):
    repo.commit({".gitignore": "live\n", "sub/file": ""})
    repo.write({"live": "ignored by git\n"})
    configure('cat live; echo "db=$DB_PASSWORD key=${OPENAI_API_KEY:-none}"; exit 1')
    monkeypatch.setenv("DB_PASSWORD", "x7Qp29LmZ04vTT")
    monkeypatch.setenv("OPENAI_API_KEY", "k9Lw83NcP15uRRab")
    monkeypatch.chdir("sub")
    out = demur("streak", "check").out
    assert [part in out for part in ("ignored by git", "key=none", "db= ", "x7Qp")] == [1, 1, 0, 0]
    demur("streak", "intervene", "set", "it to\nx7Qp29LmZ04vTT")
    assert streak().last_reset.detail.startswith("set it to ")
    assert b"x7Qp" not in stored_bytes(repo.root / ".demur")


def test_an_untrusted_config_runs_nothing_and_leaves_the_zone_as_it_was():
    configure(": > ran", '[streak]\ntimezone = "asia/tokyo"')
    demur("streak", "intervene", "first")
    Path("demur.toml").write_text(Path("demur.toml").read_text().replace("asia/tokyo", "UTC"))
    for more in ((), ("--check", "health")):
        ran = demur("streak", "check", *more)
        assert (ran.code, "demur trust" in ran.err, Path("ran").exists()) == (2, True, False)
    assert streak().timezone == "Asia/Tokyo"


def test_the_flag_chooses_the_check_before_the_table_does():
    configure("false", '[streak]\ncheck = "up"')
    Path("demur.toml").write_text(Path("demur.toml").read_text() + 'up = ["true"]')
    demur("trust")
    assert [demur("streak", "check", *more).code for more in ((), ("--check", "health"))] == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "config", "words"),
    [
        (["check"], "", "no health check"),
        (["check", "tests"], "", "--check NAME"),
        (["--check", "tests"], "", "goes with"),
        (["intervene", " "], "", "needs a reason"),
        (["intervene", "long " * 200], "", "500 or fewer"),
        ([], '[streak]\ntimezone = "Mars/Olympus"', "line 2"),
        ([], '[streak]\ntimezone = "localtime"', "IANA"),
        ([], '[streak]\ntimezone = "Europe"', "IANA"),
    ],
)
def test_bad_input_says_the_fix_and_logs_nothing(arguments, config, words):
    Path("demur.toml").write_text(config)
    ran = demur("streak", *arguments)
    assert (ran.code, LOG.exists()) == (2, False)
    assert words in ran.err


def test_a_report_cannot_overwrite_the_log_and_a_reason_stays_text():
    assert "\x1b" not in demur("streak", "intervene", "\x1b[2Jgone").out
    assert demur("streak", "--output", LOG).code == 2
    assert streak().last_reset.state == "intervention"


def test_the_counter_reader_is_told_what_there_is_and_a_bad_log_does_not_stop_it():
    assert describe_goal_and_streak(Project(None)) == (None, None)
    assert not LOG.parent.exists()
    Path("demur.toml").write_text('goal = "Import every night"')
    save(FROZEN)
    assert describe_goal_and_streak(Project(None)) == (
        "Import every night",
        "The streak is 3 green days without intervention, and the best is 3; "
        "it was last reset on 2026-03-27 by an intervention (reinicié el importador).",
    )
    save('{"format": 2}')
    assert "unknown" in describe_goal_and_streak(Project(None))[1]
    save(bytes(range(256)))
    assert "damaged" in describe_goal_and_streak(Project(None))[1]
