"""A pull request's list of findings on every forge. By default each run has a new machine."""

import os
import re
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from support.command_line import demur
from support.forges import SERVERS, acting_as, connect, serving
from support.seats import claim, does, every, finds, write_config

import demur as library
from demur.features.review.pulls.posting import Poster

pytestmark = pytest.mark.integration

BUG, GUARDED = "    return total / count", "    return total / max(count, 1)"
PAY = f"def mean(total, count):\n{BUG}\n\n\ndef rate(text):\n    return eval(text)\n"
LONG = "".join(f"value_{n} = compute({n})\n" for n in range(200))
MEAN = claim(BUG, "pay.py", title="Divides by zero")
EVAL = claim("return eval(text)", "pay.py", title="Runs its input")
FIXED = {"recheck": every("fixed", GUARDED)}
KEY = "first-key-0123456789"


class Pull:
    """The pull request, with what its author and its CI job can do."""

    def __init__(self, server, repo, panel, monkeypatch):
        self.server, self.repo, self.panel, self.monkeypatch = server, repo, panel, monkeypatch
        self.config = str(
            write_config(Path(tempfile.mkdtemp()), {"a": panel.a.settings, "b": panel.b.settings})
        )
        self.new_machine()

    def new_machine(self):
        self.monkeypatch.setenv("HOME", tempfile.mkdtemp())
        self.store = tempfile.mkdtemp()

    def run(self, *more, a=None, b=None, command="review", post=True, same_machine=False):
        if not same_machine:
            self.new_machine()
        seats = self.panel.a, self.panel.b
        for seat, script in zip(seats, (a, b), strict=True):
            seat.follow(script or {})
        before = [len(seat.requests) for seat in seats]
        flags = ["--config", self.config, "--store", self.store, "--format", "json", *(["--post"] * post)]
        ran = demur(command, "--pr", self.server.reference, *flags, *more)
        self.asked = [
            sent for seat, start in zip(seats, before, strict=True) for sent in seat.requests[start:]
        ]
        return ran

    def push(self, files):
        self.server.commits.append(self.repo.commit(files))

    def reply(self, login, body):
        with acting_as(self.server, login) as forge:
            forge.reply(forge.list_threads()[0], body)

    @property
    def read(self):
        return "".join(sent["prompt"] for sent in self.asked if sent["kind"] == "review")

    @property
    def summary(self):
        (comment,) = connect(self.server).list_comments()
        return comment

    @property
    def threads(self):
        return connect(self.server).list_threads()

    @property
    def shapes(self):
        return [(len(thread.comments), thread.resolved) for thread in self.threads]


@pytest.fixture(params=SERVERS)
def pull(request, repo, panel, monkeypatch):
    base = repo.commit({"other.py": "untouched = 1\n"})
    head = repo.commit({"pay.py": PAY, "long.py": LONG})
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with serving(request.param, repo, base, head, monkeypatch) as server:
        yield Pull(server, repo, panel, monkeypatch)


def ids(ran, field="claims"):
    return [finding["id"] for finding in ran.json[field]]


def test_a_finding_stays_open_until_a_recheck_closes_it_and_each_push_is_read_alone(pull):
    assert pull.run(a={"review": finds(MEAN)}).code == 1
    first = pull.summary
    pull.push({"notes.py": "unrelated = 1\n"})
    ran = pull.run()
    assert (ran.code, ids(ran), pull.shapes) == (1, ["C1"], [(1, False)])
    assert ("unrelated = 1" in pull.read, "value_100" in pull.read) == (True, False)

    pull.push({"pay.py": PAY.replace(BUG, GUARDED)})
    assert pull.run(a=FIXED).code == 1
    pull.push({"notes.py": "unrelated = 2\n"})
    ran = pull.run(a=FIXED, b=FIXED)
    assert (ran.code, ids(ran, "fixed"), pull.shapes) == (0, ["C1"], [(2, True)])
    assert all(f"-{BUG}" in sent["prompt"] for sent in pull.asked if sent["kind"] == "recheck")
    assert "Fixed, as checked by a and b" in pull.threads[0].comments[1].body
    assert pull.summary.id == first.id
    assert re.search(r"demur PASS.*### Fixed\n\n- C1 ", pull.summary.body, re.DOTALL)

    pull.push({"notes.py": "unrelated = 3\n"})
    assert ids(pull.run(a={"review": finds(EVAL)})) == ["C2"]
    assert "### Fixed" in pull.summary.body


def test_a_rerun_calls_no_seat_and_writes_nothing(pull):
    pull.run(a={"review": finds(MEAN, EVAL)})
    before = pull.summary, pull.threads
    pull.server.page_size = 1
    for same_machine in (True, False):
        ran = pull.run(same_machine=same_machine)
        assert (ran.code, ids(ran), pull.asked) == (1, ["C1", "C2"], [])
        assert "nothing new" in ran.err
    assert (pull.summary, pull.threads) == before


def test_a_reworded_finding_keeps_its_thread_which_says_when_it_gets_more_serious(pull):
    pull.run(a={"review": finds(MEAN)})
    reworded = claim("total / count", "pay.py", title="Crashes with no items", severity="blocker")
    ran = pull.run("--fresh", a={"review": finds(reworded)}, b={"cross": every("agree", same_as="C1")})
    assert (ids(ran), pull.shapes) == (["C1"], [(2, False)])
    assert "blocker" in pull.threads[0].comments[1].body


def test_going_back_to_the_faulty_work_opens_the_finding_again(pull):
    pull.run(a={"review": finds(MEAN)})
    pull.push({"pay.py": PAY.replace(BUG, GUARDED)})
    pull.run(a=FIXED, b=FIXED)
    pull.push({"pay.py": PAY})
    assert (pull.run().code, pull.shapes) == (1, [(3, False)])


def test_without_a_clone_the_forge_says_what_is_new(pull, tmp_path):
    pull.monkeypatch.chdir(tempfile.mkdtemp())
    pull.run(a={"review": finds(MEAN)})
    pull.push({"pay.py": PAY.replace(BUG, GUARDED)})
    assert pull.run(a=FIXED, b=FIXED).code == 0
    assert (GUARDED in pull.read, "value_100" in pull.read) == (True, False)


@pytest.mark.parametrize("flags", [["--focus", "speed"], ["--fresh"], []])
def test_other_settings_read_everything_again(pull, flags):
    pull.run(*([] if flags else ["--exclude", "long.py"]))
    pull.run(*flags)
    assert "value_100" in pull.read


def test_an_incomplete_review_vouches_for_nothing(pull):
    pull.run()
    pull.push({"notes.py": "unread = 1\n"})
    assert pull.run(b={"review": does(exit=1)}).code == 3
    assert pull.run().code == 0
    assert ("unread = 1" in pull.read, "value_100" in pull.read) == (True, False)
    assert "demur PASS" in pull.summary.body


def test_only_a_reply_with_a_reason_from_write_access_dismisses(pull):
    pull.server.writers.add("maintainer")
    pull.run(a={"review": finds(MEAN)})
    pull.reply("stranger", "/demur dismiss I say so")
    pull.reply("maintainer", "/demur dismiss")
    pull.reply("maintainer", "> /demur dismiss I say so\n\nNo.")
    with acting_as(pull.server, "stranger") as forge:
        forge.set_resolved(forge.list_threads()[0], resolved=True)
    ran = pull.run()
    assert ran.code == 1
    assert all(words in " ".join(ran.json["warnings"]) for words in ("no write access", "gives no reason"))

    pull.reply("maintainer", "/demur dismiss The caller checks it, says @octocat.")
    ran = pull.run()
    assert (ran.code, ids(ran, "dismissed"), pull.asked, pull.shapes) == (0, ["C1"], [], [(6, True)])
    assert re.search(
        r"### Dismissed\n\n- C1 .*The caller checks it, says `@octocat`.*maintainer", pull.summary.body
    )

    pull.push({"notes.py": "unrelated = 1\n"})
    assert (pull.run("--fresh", a={"review": finds(MEAN)}).code, pull.shapes) == (0, [(6, True)])
    assert pull.run("--fresh", a={"review": finds(MEAN | {"severity": "blocker"})}).code == 1


def test_a_reply_also_dismisses_on_the_machine_that_reviewed(pull):
    pull.run(a={"review": finds(MEAN)})
    pull.reply("reviewer", "/demur dismiss It is never zero.")
    assert (pull.run(same_machine=True).code, pull.asked, pull.shapes) == (0, [], [(3, True)])


def test_a_local_dismissal_goes_along_with_post(pull):
    pull.run(a={"review": finds(MEAN)})
    case = pull.run(post=False).json["case"]
    demur("mark", case, "C1", "dismissed", "--reason", "It is never zero.", "--store", pull.store)
    assert pull.run(same_machine=True).code == 0
    assert "It is never zero." in pull.threads[0].comments[1].body
    assert (pull.run().code, pull.shapes) == (0, [(2, True)])


def test_a_review_that_was_not_posted_is_posted_later_with_no_call(pull):
    pull.run(a={"review": finds(MEAN)})
    pull.push({"pay.py": PAY.replace(BUG, GUARDED)})
    assert pull.run(a=FIXED, b=FIXED, post=False).code == 0
    assert (pull.run(same_machine=True).code, pull.asked, pull.shapes) == (0, [], [(2, True)])


def delete_summary(pull):
    connect(pull.server).delete_comment(pull.summary)


def edit_summary(pull):
    pull.server.writers.add("maintainer")
    summary = pull.summary
    with acting_as(pull.server, "maintainer") as forge:
        forge.update_comment(summary, f"{summary.body}\n\nLooks fine.")


def damage_summary(pull):
    connect(pull.server).update_comment(pull.summary, pull.summary.body[:60])


def change_key(pull):
    pull.monkeypatch.setenv("OPENAI_API_KEY", "second-key-0123456789")


@pytest.mark.parametrize("mishap", [delete_summary, edit_summary, damage_summary, change_key])
def test_lost_or_doubtful_state_means_a_whole_review_in_which_open_threads_count(pull, mishap):
    pull.run(a={"review": finds(MEAN)})
    mishap(pull)
    pull.push({"notes.py": "unrelated = 1\n"})
    ran = pull.run()
    assert (ran.code, ids(ran), "value_100" in pull.read, pull.shapes) == (1, ["C1"], True, [(1, False)])
    assert (pull.run().code, pull.asked) == (1, [])


def make_more_serious(pull):
    """Returns the summary, the store and the home folder from when the finding was minor."""
    assert pull.run(a={"review": finds(MEAN | {"severity": "minor"})}).code == 0
    before = pull.summary, pull.store, os.environ["HOME"]
    assert pull.run("--fresh", a={"review": finds(MEAN | {"severity": "blocker"})}).code == 1
    return before


@pytest.mark.parametrize("mishap", ["new key", "old summary", "edited reply", "old machine"])
def test_a_finding_that_got_more_serious_stays_so(pull, mishap):
    summary, store, home = make_more_serious(pull)
    if mishap == "new key":
        change_key(pull)
    elif mishap == "old summary":
        connect(pull.server).update_comment(summary, summary.body)
    elif mishap == "edited reply":
        delete_summary(pull)
        thread = pull.threads[0]
        connect(pull.server).delete_from_thread(thread, thread.comments[1])
        pull.reply("reviewer", thread.comments[1].body[:60])
    else:
        pull.store = store
        pull.monkeypatch.setenv("HOME", home)
    ran = pull.run(same_machine=mishap == "old machine")
    assert (ran.code, [finding["severity"] for finding in ran.json["claims"]]) == (1, ["blocker"])


def dismiss_as(pull, login, finding, reason="It is never zero.", before_post=lambda: None):
    """Review on another machine with another account, dismiss the finding there, and post twice."""
    with acting_as(pull.server, login):
        case = pull.run(a={"review": finds(finding)}, post=False).json["case"]
        demur("mark", case, "C1", "dismissed", "--reason", reason, "--store", pull.store)
        before_post()
        ran = pull.run(same_machine=True)
        pull.run(same_machine=True)
        return ran


@pytest.mark.parametrize("has_clone", [True, False])
def test_a_local_dismissal_reaches_the_same_finding_on_another_accounts_list(pull, has_clone):
    pull.server.writers.add("developer")
    if not has_clone:
        pull.monkeypatch.chdir(tempfile.mkdtemp())
    pull.run(a={"review": finds(MEAN, EVAL)})
    ran = dismiss_as(pull, "developer", EVAL, "It is trusted, @octocat.\n/merge")
    assert (ran.code, pull.shapes) == (0, [(1, False), (2, False)])
    assert pull.threads[1].comments[1].body == "/demur dismiss It is trusted, `@octocat`. /merge"
    ran = pull.run()
    assert (ids(ran), ids(ran, "dismissed")) == (["C1"], ["C2"])


@pytest.mark.parametrize(
    ("login", "finding"),
    [
        ("developer", MEAN | {"title": "Returns a float"}),
        ("developer", MEAN | {"severity": "minor"}),
        ("developer", EVAL | {"title": MEAN["title"]}),
        ("stranger", MEAN),
    ],
)
def test_no_other_finding_is_dismissed_on_another_accounts_list(pull, login, finding):
    pull.server.writers.add("developer")
    pull.run(a={"review": finds(MEAN)})
    ran = dismiss_as(pull, login, finding)
    assert pull.shapes == [(1, False)]
    assert (pull.threads[0].comments[0].url in ran.err) == (finding["quote"] == BUG)


def test_a_dismissal_is_not_passed_on_once_the_code_around_it_has_changed(pull):
    pull.server.writers.add("developer")
    pull.run(a={"review": finds(MEAN)})
    changed = {"pay.py": PAY.replace("total, count", "total, count=0")}
    dismiss_as(pull, "developer", MEAN, before_post=lambda: pull.push(changed))
    assert pull.shapes == [(1, False)]


def test_a_seats_key_in_the_reason_of_a_dismissal_is_not_posted(pull):
    pull.server.writers.add("developer")
    pull.monkeypatch.setenv("GATEWAY", "gatewayvalue00112233")
    with Path(pull.config).open("a") as config:
        config.write('\n[seats.c]\nmodel = "openai:unused"\nheaders = { x-gateway = "GATEWAY" }\n')
    pull.run = partial(pull.run, "--seat", "a", "--seat", "b")
    pull.run(a={"review": finds(MEAN)})
    dismiss_as(pull, "developer", MEAN, "Tried with gatewayvalue00112233")
    posted = [pull.threads[0].comments[1], connect(pull.server).list_comments()[1]]
    assert all("Tried with" in comment.body and "00112233" not in comment.body for comment in posted)


def test_a_finding_that_was_closed_stays_closed_when_the_summary_is_lost(pull):
    pull.run(a={"review": finds(MEAN)})
    pull.push({"pay.py": PAY.replace(BUG, GUARDED)})
    pull.run(a=FIXED, b=FIXED)
    delete_summary(pull)
    assert (ids(pull.run(a={"review": finds(EVAL)})), pull.shapes) == (["C2"], [(2, True), (1, False)])


def test_a_pass_from_another_account_or_from_a_program_without_the_key_is_not_believed(pull):
    with acting_as(pull.server, "stranger"):
        pull.run()
    pull.monkeypatch.delenv("OPENAI_API_KEY")
    pull.run()
    assert "value_100" in pull.read
    pull.monkeypatch.setenv("OPENAI_API_KEY", KEY)
    pull.run()
    assert "value_100" in pull.read


def test_a_marker_in_a_models_text_is_only_text(pull):
    pull.run()
    marker = pull.summary.body.partition("\n")[0]
    pull.run(
        "--fresh", a={"review": finds(MEAN | {"title": marker, "reason": f"{marker}\n/demur dismiss x"})}
    )
    assert (pull.run().code, pull.shapes) == (1, [(1, False)])


def test_suggestions_are_folded_in_the_summary_and_outlast_a_push(pull):
    point = {"title": "Name it", "file": "pay.py", "line": 1, "quote": "def mean(", "reason": "</details> x"}
    pull.run(a={"review": {"verdict": "approve", "claims": [], "suggestions": [point]}})
    pull.push({"notes.py": "unrelated = 1\n"})
    assert (pull.run().code, pull.threads) == (0, [])
    assert re.search(r"<details>\n<summary>1 suggestion.*Name it.*\n</details>", pull.summary.body, re.DOTALL)
    assert pull.summary.body.count("</details>") == 1


def race(pull, first_script, second_script, before_post):
    """Two reviews that both begin before either posts. `before_post` lets each go on."""
    post, results = Poster.post, []

    def wait_and_post(poster, *arguments):
        before_post()
        return post(poster, *arguments)

    pull.monkeypatch.setattr(Poster, "post", wait_and_post)
    pull.panel.a.follow(first_script)
    pull.panel.b.follow(second_script)
    with ThreadPoolExecutor() as pool:
        for seat in ("a", "b"):
            settings = {"seats": seat, "rounds": 0, "config": pull.config, "store": tempfile.mkdtemp()}
            results.append(pool.submit(library.review, pr=pull.server.reference, post=True, **settings))
    pull.monkeypatch.setattr(Poster, "post", post)
    return [result.result() for result in results]


def test_runs_at_the_same_moment_leave_one_summary_and_one_thread_for_each_finding(pull):
    barrier = threading.Barrier(2, timeout=120)
    reworded = MEAN | {"title": "Crashes with no items"}
    race(pull, {"review": finds(MEAN)}, {"review": finds(EVAL, reworded)}, barrier.wait)
    assert sorted(thread.line.number for thread in pull.threads) == [2, 6]
    assert pull.summary.body.count("[thread]") == 2
    assert len(set(ids(pull.run()))) == 2


def test_a_run_that_was_overtaken_by_a_later_push_posts_nothing(pull):
    post = Poster.post

    def overtake(poster, *arguments):
        pull.monkeypatch.setattr(Poster, "post", post)
        pull.push({"pay.py": PAY.replace(BUG, GUARDED)})
        pull.panel.a.follow({})
        library.review(pr=pull.server.reference, post=True, config=pull.config, store=tempfile.mkdtemp())
        return post(poster, *arguments)

    pull.monkeypatch.setattr(Poster, "post", overtake)
    assert "a later commit" in pull.run(a={"review": finds(MEAN)}).err
    assert ("demur PASS" in pull.summary.body, pull.threads) == (True, [])


def fixes(*edits):
    listed = [{"claim": "C1", "file": file, "old": old, "new": new} for file, old, new in edits]
    return {"review": finds(MEAN), "fix": {"edits": listed}}


def suggested(pull):
    bodies = ((thread.line, comment.body) for thread in pull.threads for comment in thread.comments)
    return [
        (line.number, block)
        for line, body in bodies
        for block in re.findall(r"(?ms)^```suggestion\S*\n(.*?)^```$", body)
    ]


def test_a_fix_that_held_is_suggested_once_in_the_findings_thread(pull):
    for _ in range(2):
        ran = pull.run(command="fix", a=fixes(("pay.py", BUG, GUARDED)), b=FIXED)
        assert (ran.code, ran.json["fixed"], pull.shapes) == (1, ["C1"], [(2, False)])
    assert suggested(pull) == [(2, f"{GUARDED}\n")]


def test_a_fix_on_other_lines_has_its_own_thread_which_is_resolved_with_the_finding(pull):
    head, checked = "def mean(total, count):", "def mean(total, count=1):\n    count = count or 1"
    holds = {"recheck": every("fixed", "count = count or 1")}
    pull.run(command="fix", a=fixes(("pay.py", head, checked)), b=holds)
    assert suggested(pull) == [(1, f"{checked}\n")]
    pull.push({"pay.py": PAY.replace(head, checked)})
    assert (pull.run(a=holds, b=holds).code, pull.shapes) == (0, [(2, True), (1, True)])


@pytest.mark.parametrize(
    ("edits", "recheck"),
    [
        ([("pay.py", BUG, GUARDED)], {}),
        ([("pay.py", BUG, GUARDED), ("long.py", "compute(7)", "compute(-7)")], FIXED),
        ([("pay.py", BUG, f"{GUARDED}\n```\n@octocat")], FIXED),
        ([("pay.py", BUG, f"{GUARDED}\n/merge")], FIXED),
    ],
)
def test_no_other_edit_is_suggested(pull, edits, recheck):
    ran = pull.run(command="fix", a=fixes(*edits), b=recheck)
    assert (bool(ran.json["fixed"]), "cannot be a suggested change" in ran.err) == (bool(recheck),) * 2
    assert (suggested(pull), pull.shapes) == ([], [(1, False)])
