from pathlib import Path

import pytest
from support.model_server import ModelServer
from support.scripted_floor import ScriptedFloor
from support.seats import APPROVE, claim, every, finds, scripted, served

import demur
from demur.cases.protocol import SeatInfo
from demur.features.review.definition import REVIEW
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.lookups import MOST_SHOWN, show_matches
from demur.features.review.protocol.queries import Excerpt, SymbolMatch, SymbolMatches
from demur.features.review.protocol.rubrics import built_in
from demur.subjects.text.intake import subject_from_documents
from demur.subjects.text.names import defines, extent, names_in
from demur.subjects.text.subject import Document, Snapshot

GUARD = "if not amounts:"
KEY = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
FILES = {
    "pay.py": "def mean_of(amounts):\n    return sum(amounts) / max(len(amounts), 1)\n",
    "load.py": f"def load_amounts(amounts):\n    {GUARD}\n        fail('{KEY}')\n    return amounts\n",
    "report.py": "import pay\n\nprint(pay.mean_of([1]))\n",
    "other.py": "unrelated = 1\n",
}
CHANGE = {
    "pay.py": "def mean_of(amounts):\n    lone_count = len(amounts)\n    return sum(amounts) / lone_count\n"
}
CLAIM = claim(
    "sum(amounts) / lone_count", "pay.py", reason="load_amounts may give mean_of a lone_count of 0."
)


@pytest.fixture
def review(repo, project, tmp_path):
    """Reviews a change, and gives the outcome and the latest prompt of each kind."""
    repo.commit(FILES)
    repo.write(CHANGE)
    # A claim that repeats an open finding word for word is not examined again.
    claims = [finds(CLAIM), finds(CLAIM | {"title": "Divides by zero"})]
    script = scripted({"a": {"review": claims}, "b": {"cross": every("dispute", GUARD)}})
    prompts = {}

    def reply(call):
        prompts[call.kind] = call.prompt
        return script(call)

    with ModelServer(reply) as server:

        def hold(*paths, settings="", **options):
            config = Path(project(a=served(server, "a"), b=served(server, "b"))["config"])
            (tmp_path / "moved.toml").write_text(settings + config.read_text())
            config.unlink()
            return demur.review(*paths, config=tmp_path / "moved.toml", **options), prompts

        yield hold


def test_a_claim_about_imports_is_shown_its_files_imports_and_their_other_uses(repo, project):
    head = "import json\nfrom os import (\n    sep,\n)\n\n\ndef load(text):\n    return json.loads(text)\n"
    start = head + "".join(f"\n\ndef pad_{number}():\n    pass\n" for number in range(3))
    repo.commit({"io.py": start + "\n\ndef dump(value):\n    return json.dumps(value)\n"})
    repo.write({"io.py": start + "\n\ndef dump(value):\n    return repr(value)\n"})
    unused = claim("return repr(value)", "io.py", reason="With json.dumps gone, the import is unused.")
    script, prompts = scripted({"a": {"review": finds(unused)}, "b": {"cross": every("unsure", None)}}), []
    with ModelServer(lambda call: prompts.append(call.prompt) or script(call)) as server:
        demur.review(config=project(a=served(server, "a"), b=served(server, "b"))["config"])
    assert "imports at io.py:1-4\n" in prompts[-1]
    assert "use of json at io.py:8-8\n    return json.loads(text)\n" in prompts[-1]


def test_a_lookup_cannot_confirm_a_guess_at_a_secret(repo, project):
    repo.commit({".env": "MAIL=right_guess\n", "db.py": 'password = "9-good_guess-1"\n', "a.py": "pass\n"})
    names = ("right_guess", "good_guess", "wrong_guess")
    code = f"run({', '.join(names)})"
    repo.write({"a.py": f"{code}\n"})
    guess = claim(code, "a.py", reason=f"Nothing else uses {' or '.join(names)}.")
    script, prompts = scripted({"a": {"review": finds(guess)}, "b": {"cross": every("unsure", None)}}), []
    with ModelServer(lambda call: prompts.append(call.prompt) or script(call)) as server:
        demur.review(config=project(a=served(server, "a"), b=served(server, "b"))["config"])
    assert len({prompts[-1].count(name) for name in names}) == 1
    lines = prompts[-1].splitlines()
    assert (
        len(
            {
                tuple(line.replace(name, "") for line in lines if name in line and line.count("_guess") == 1)
                for name in names
            }
        )
        == 1
    )


def test_examiners_and_authors_are_shown_the_code_that_a_claim_names_and_can_quote_it(review):
    outcome, prompts = review()
    for kind in ("cross", "defence"):
        assert "definition of load_amounts at load.py:1-4\n" in prompts[kind]
        assert "use of mean_of at report.py:3-3\n" in prompts[kind]
        assert "`lone_count` occurs nowhere outside the lines shown" in prompts[kind]
        assert KEY not in prompts[kind]
        assert "definition of mean_of" not in prompts[kind]
    assert GUARD not in prompts["review"]
    dispute = outcome.claims[0].positions[1]
    assert (dispute.evidence, dispute.place.file, dispute.place.line) == ("found", "load.py", 2)


@pytest.mark.parametrize("off", [{"diff_only": True}, {"settings": "diff_only = true\n"}], ids=str)
def test_diff_only_sends_no_other_code(review, off):
    _, prompts = review(**off)
    assert "report.py" not in prompts["cross"]
    assert "look it up" not in prompts["review"]


@pytest.mark.parametrize("explorers", ["b", "ab"])
def test_a_seat_that_explores_is_left_to_look_for_itself(explorers):
    subject = subject_from_documents(
        [Document(path="pay.py", text=CHANGE["pay.py"])], title="t", snapshot=Snapshot(root="r", tree="t")
    )
    panel = [SeatInfo(name=name, explores=name in explorers) for name in "ab"]
    responses = {"responses": [{"claim": "C1", "stance": "dispute", "reason": "No."}]}
    script = {"part-1/review/a": finds(CLAIM), "review": APPROVE, "cross": responses, "defence": None}
    unused = {"C1": [SymbolMatch(name="mean_of", kind="no_use")]}
    floor = ScriptedFloor(script, lambda query: SymbolMatches(search=query.search, by_claim=unused))
    floor.run(REVIEW, Brief(subject=subject, panel=panel, rubric=built_in("code"), look_up=True))
    told = [turn.seat for turn in floor.turns.values() if "occurs nowhere" in turn.task]
    assert (told, list(floor.queries)) == ((["a"], ["names"]) if explorers == "b" else ([], []))


def test_a_file_that_git_does_not_track_is_never_shown(review, repo):
    repo.write({"private.py": "mean_of(salaries)\n"})
    _, prompts = review("pay.py")
    assert "report.py" in prompts["cross"]
    assert "salaries" not in prompts["cross"]


def test_a_case_is_reused_until_code_that_it_looked_up_changes(review, repo):
    first, _ = review("pay.py")
    repo.write({"other.py": "unrelated = 2\n"})
    assert review("pay.py")[0].case == first.case
    repo.write({"caller.py": "mean_of([])\n" * 20})
    repo.commit()
    second, prompts = review("pay.py")
    assert second.case != first.case
    assert "`mean_of` has too many other uses" in prompts["cross"]


def test_what_is_shown_is_bounded_shared_among_claims_and_never_repeated():
    def sighting(name):
        excerpt = Excerpt(file=f"{name}.py", first=1, last=9, text="x" * (MOST_SHOWN // 20))
        return SymbolMatch(name=name, kind="definition", excerpts=(excerpt,))

    claims = [[sighting("shared"), *(sighting(f"{each}{n}") for n in range(20))] for each in "ab"]
    text = show_matches(claims, 10**6)
    assert 0.9 * MOST_SHOWN < len(text) <= MOST_SHOWN
    assert text.count("shared.py") == 1
    assert "a5.py" in text
    assert "b5.py" in text
    assert len(show_matches(claims, 4500)) <= 4500
    assert show_matches(claims, -1) == ""


def test_uses_that_do_not_all_fit_a_claims_room_are_not_called_complete(review, repo):
    repo.git("checkout", "pay.py")
    wide = f"wide = '{'x ' * 90}'\n" * 2
    repo.commit({f"use_{number}.py": f"{wide}print(lone_count)\n{wide}" for number in range(5)})
    repo.write(CHANGE)
    prompt = review()[1]["cross"]
    assert 0 < prompt.count("use of lone_count") < 5
    assert "line that holds `lone_count`" not in prompt


def test_a_file_that_git_lacks_stops_no_search_but_nothing_is_then_said_to_occur_nowhere(review, repo):
    blob = repo.git("rev-parse", "HEAD:other.py").strip()
    repo.git("commit", "-am", "Change")
    (repo.root / ".git" / "objects" / blob[:2] / blob[2:]).unlink()
    prompts = review(commit="HEAD")[1]
    assert "use of mean_of at report.py" in prompts["review"]
    assert "definition of load_amounts" in prompts["cross"]
    assert "occurs nowhere" not in prompts["cross"]


def test_only_words_that_look_like_code_are_names():
    text = (
        "If `limit` is 0, e.g. in pay.py, run() hands HTTPError to cfg.Load via my_hook; see `git stop now`."
    )
    assert list(names_in(text)) == ["limit", "run", "HTTPError", "Load", "my_hook"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("    async def thing(self):", True),
        ("func (s *Server) thing(a int) error {", True),
        ("pub(crate) fn thing<T>(a: T) {", True),
        ("static struct node *thing(int a,", True),
        ("struct thing {", True),
        ("#define thing(a) a", True),
        ("thing: int = 3", True),
        ("export const thing = () => {", True),
        ("    public static int thing(int a) {", True),
        ("def things(self):", False),
        ("int thing(int a);", False),
        ("struct thing *one = make();", False),
        ("    if thing(a) {", False),
        ("    thing = 3", False),
        ("thing(3)", False),
    ],
)
def test_a_definition_is_told_from_a_use_in_any_language(line, expected):
    assert defines(line, "thing") == expected


@pytest.mark.parametrize(
    "body",
    [
        "// Why.\nint f(void)\n{\n\tgo();\n#if X\nout:\n\tend();\n}",
        "@cache\ndef f(\n  a,\n):\n  one\n\n  two",
    ],
)
def test_a_definition_runs_from_its_comment_to_its_end(body):
    lines = ["before", *body.split("\n"), "", "after"]
    assert [lines[at] for at in extent(lines, 2)] == body.split("\n")


@pytest.mark.parametrize("name", [".env", "deploy/prod.env", "config/secrets.yml"])
def test_no_line_of_a_file_of_secrets_is_shown(review, repo, name):
    repo.git("checkout", "pay.py")
    repo.commit({name: "MAIL_AUTH=correct-horse\nlone_count=3\n"})
    repo.write(CHANGE)
    prompt = review()[1]["cross"]
    assert "correct-horse" not in prompt
    assert "`lone_count` occurs nowhere" not in prompt


@pytest.mark.parametrize("name", ["draft.py", "pay_pb2.py"])
def test_a_name_in_a_file_that_is_never_shown_is_not_said_to_occur_nowhere(review, repo, name):
    repo.write({name: "print(lone_count)\n"})
    if name != "draft.py":
        repo.git("add", name)
        repo.git("commit", "-m", "Generate")
    prompt = review("pay.py")[1]["cross"]
    assert "print(lone_count)" not in prompt
    assert "`lone_count` occurs nowhere" not in prompt


def test_a_review_is_held_again_once_a_file_with_a_use_is_committed(review, repo):
    repo.write({"draft.py": "print(lone_count)\n"})
    review("pay.py")
    repo.commit()
    outcome, prompts = review("pay.py")
    assert not outcome.reused
    assert "use of lone_count at draft.py" in prompts["cross"]


def test_the_method_of_a_named_class_is_found_among_many_namesakes(repo, project):
    def source(name):
        padding = "".join(f"    def pad_{number}(self):\n        pass\n\n" for number in range(30))
        return f"class {name}:\n{padding}    def build_args(self):\n        return '{name} arguments'\n"

    repo.commit(FILES | {f"tools/t{number:02}.py": source(f"Tool{number}Linker") for number in range(30)})
    repo.write(CHANGE)
    raised = CLAIM | {"reason": "It depends on Tool29Linker.build_args."}
    script, prompts = scripted({"a": {"review": finds(raised)}, "b": {"cross": every("unsure", None)}}), []
    with ModelServer(lambda call: prompts.append(call.prompt) or script(call)) as server:
        demur.review(config=project(a=served(server, "a"), b=served(server, "b"))["config"])
    assert "Tool29Linker arguments" in prompts[-1]
    assert prompts[-1].count("Linker arguments") == 1
    assert "pad_0" not in prompts[-1]
