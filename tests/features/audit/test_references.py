import json

import pytest

from demur.features.audit.references import References, Stale

FILES = {
    "README.md": "",
    "docs/guide.md": "",
    "run.sh": "",
    "src/app/main.py": "",
    "src/app/store/rowCache.py": "",
    "src/app/store/disk.py": "",
    "tools/lint.py": "",
    "third/submodule": "",
    "Makefile": "include rules.mk\nFLAGS := -q\ntest lint: deps\n\tpytest\ndocs-%:\n\techo\n",
    "rules.mk": "deps:\n",
    "package.json": '{"scripts": {"build": "tsc"}}',
    "web/package.json": '{"scripts": {"dev": "vite"}}',
}


def stale(text, path="CLAUDE.md", files=FILES, **history):
    return References(files, read=files.get, **history).stale(path, text)


def named(text, **given):
    return [found.reference for found in stale(text, **given)]


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("See `src/app/gone.py`.", "src/app/gone.py"),
        ("See src/app/gone.py.", "src/app/gone.py"),
        ("See `src/app/gone.py:12`", "src/app/gone.py:12"),
        ("See `src/app/gone/`", "src/app/gone/"),
        ("See [`docs/setup.md`](docs/setup.md#top)", "docs/setup.md"),
        ("[setup]: docs/setup.md", "docs/setup.md"),
        ("See [it](docs/first steps.md#top).", "docs/first steps.md"),
        ('See [it](docs/old notes/a b.md "The title").', "docs/old notes/a b.md"),
        ('See [it](docs/setup.md "The first steps").', "docs/setup.md"),
        ("![logo](docs/logo.png =100x20)", "docs/logo.png"),
        ('<img src="docs/logo.png">', "docs/logo.png"),
        ("@docs/rules.md", "@docs/rules.md"),
        ("```sh\npython tools/gone.py\n```", "tools/gone.py"),
        ("```sh\n./check.sh\n```", "./check.sh"),
        ("In `src/app/store/`:\n\n- `disk.py`: files\n- `net.py`: sockets", "net.py"),
        ("## Core (`src/app/`)\n\nSee `store/net.py`.", "store/net.py"),
        ("```\nproject/\n├── src/\n│   ├── app/\n│   └── tools/\n└── docs/\n```", "tools/"),
        ("Run `make test deploy`.", "make deploy"),
        ("```\n$ CI=1 npm run bundle -- --watch\n```", "npm run bundle"),
        ("```\ncd web\nnpm run build\n```", "npm run build"),
        ("`yarn test:unit`", "yarn test:unit"),
        ("Run `./scripts/lint.sh`.", "./scripts/lint.sh"),
        ("```sh\n./scripts/lint.sh --fix\n```", "./scripts/lint.sh"),
        ("Handlers are in `src/app/*.ts`.", "src/app/*.ts"),
        ("Handlers are in `handlers/**/*.py`.", "handlers/**/*.py"),
    ],
)
def test_a_reference_to_something_absent_is_stale(text, reference):
    assert named(text) == [reference]


@pytest.mark.parametrize(
    "text",
    [
        "`src/app/main.py::run`, `store/disk.py`, `disk.py`, `src/app/main`, `src/app/main.py#L3`",
        "`src/*/main.py` `src/**/*.py` `app/store/*` `*.go`",
        "`src/<name>/gone.py` `src/{a,b}.py` `$HOME/src/gone.py` `src/.../gone.py`",
        "`src/path/to/thing.py` `src/app/foo.py` `src/app/my_plugin.py` `src/NAME/main.py`",
        "`src/app/dist/main.js` `src/app/debug.log`",
        "https://example.com/src/gone.py [`src/gone.py`](https://example.com/src/gone.py)",
        "`@scope/tools` `tools/list` `docs/fix-typo` and/or Node.js",
        "`~/src/gone.py` `/src/gone.py` `../other/src/gone.py` [issues](../../issues)",
        "`third/submodule/inner/code.py`",
        "Create a module, such as\n`src/app/billing.py`.",
        "`src/app/gone.py` was removed.",
        "<!-- `src/app/gone.py`\n`src/app/lost.py` -->",
        "```python\nopen('src/app/gone.py')\n```",
        "```sh\npython tools/lint.py > docs/report.md\ntouch src/app/fresh.py\n```",
        "```\nsite/\n├── pages/\n├── theme/\n└── docs/\n```",
        "`make -j 4 deps docs-html V=1` `npm run dev` `pnpm install` `yarn run tsc` `make -f other.mk all`",
        "```sh\ncd ../toolkit\n./scripts/build.sh\n```",
        "Please make coffee.\n```\nmake sure it works\n```",
    ],
)
def test_what_exists_or_never_claimed_to_is_not_stale(text):
    assert stale(text) == []


def test_a_link_resolves_from_its_document():
    assert named("[a](guide.md) [b](../README.md) [c](../gone.md)", path="docs/index.md") == ["../gone.md"]


def test_a_chain_of_renames_gives_the_last_place():
    renames = {"old/start.py": "mid/start.py", "mid/start.py": "src/app/main.py"}
    assert stale("\n`old/start.py`", renames=renames) == [
        Stale(2, "old/start.py", "old/start.py has moved to src/app/main.py", "src/app/main.py")
    ]


def test_a_folder_moves_with_its_files():
    (found,) = stale("`lib/db/`", renames={"lib/db/disk.py": "src/app/store/disk.py"})
    assert found.moved_to == "src/app/store"


def test_renames_that_go_round_in_a_circle_give_no_place():
    (found,) = stale("`one.py`", renames={"one.py": "two.py", "two.py": "one.py"})
    assert found.moved_to is None


def test_history_shows_that_a_bare_name_was_a_file():
    assert stale("Edit `setup.py`.") == []
    assert stale("Edit `setup.py`.", deleted=["setup.py"])[0].message == "setup.py was deleted"


def test_another_spelling_is_offered_but_not_called_a_move():
    (found,) = stale("`src/app/store/row_cache.py`")
    assert (found.moved_to, found.message.split()[-1]) == (None, "src/app/store/rowCache.py")


def test_ignored_paths_are_asked_about_once_and_are_not_stale():
    asked = []

    def ignored(paths):
        asked.append(paths)
        return {"src/app/assets/"} & set(paths)

    assert named("`src/app/assets` `src/app/gone.py`", ignored=ignored) == ["src/app/gone.py"]
    assert len(asked) == 1


def test_a_changelog_may_name_what_is_gone():
    assert stale("`src/app/gone.py`", path="CHANGELOG.md") == []


@pytest.mark.parametrize("manifest", ["", None, "[", "include $(SDK)/rules.mk\n%:\n"])
def test_a_manifest_that_cannot_be_understood_says_nothing(manifest):
    files = {"Makefile": manifest if manifest != "[" else "", "package.json": manifest}
    assert stale("`make deploy` `npm run deploy`", files=files) == []


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_byte_order_mark_and_other_line_ends_change_nothing(end):
    text = "```sh\nmake deploy\nmake test\nnpm run ship\n```\n`src/app/gone.py`\n"
    files = {path: "\ufeff" + content.replace("\n", "\r\n") for path, content in FILES.items()}
    assert stale("\ufeff" + text.replace("\n", end), files=files) == stale(text)
    assert [found.line for found in stale(text)] == [2, 4, 6]


@pytest.mark.parametrize("piece", ["[", "`", "](", "a/", "../", " ", "│ ", "<!-- -->", "`a/b` ", "|-"])
def test_a_long_repetitive_line_hides_nothing_after_it(piece):
    line = "x" + piece * 5000
    assert named(f"{line}\n```\n{line}\n```\n`src/app/gone.py`") == ["src/app/gone.py"]


def test_real_briefings_have_their_stale_paths_found_with_few_false_alarms(corpus):
    folder = corpus / "instructions"

    def rows(name):
        return [json.loads(line) for line in (folder / name).read_text("utf-8").splitlines()]

    found = set()
    for row in rows("index.jsonl"):
        files = dict.fromkeys((folder / row["listing"]).read_text("utf-8").splitlines(), "")
        text = (folder / row["file"]).read_text("utf-8")
        found |= {(row["id"], name) for name in named(text, path=row["original_name"], files=files)}
    expected = {(row["id"], row["path"]) for row in rows("labels.jsonl") if row["stale"]}
    assert len(found & expected) >= 10
    assert len(found - expected) <= 3


def test_a_link_with_a_bare_space_to_a_file_that_exists_is_not_stale():
    files = FILES | {"docs/first steps.md": "", "docs/v1.2 notes/a b.md": ""}
    assert named("See [one](docs/first steps.md) and [two](docs/v1.2 notes/a b.md).", files=files) == []


def test_a_command_whose_manifest_is_nowhere_is_stale():
    text = "Run `make test`, then `npm run lint`."
    assert [found.message for found in stale(text, files={"app.py": ""})] == [
        "make test: the project has no Makefile",
        "npm run lint: the project has no package.json",
    ]
    assert stale(text, files={"CMakeLists.txt": "", "web/package.json": ""}) == []
