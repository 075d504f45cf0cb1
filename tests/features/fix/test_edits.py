"""Placing a fixer's edits in notebooks, and noticing those that change how tests run."""

import asyncio
import json

import pytest

from demur.cases.queries import QueryContext
from demur.errors import DemurError
from demur.features.fix.edits import place_edits
from demur.features.fix.protocol.models import EditReply, PlaceEdits
from demur.subjects.repo.apply import plan
from demur.subjects.repo.checks import CheckSettings
from demur.subjects.repo.freeze import Selection, freeze
from demur.subjects.text.edits import digest, edit_bytes, patch


@pytest.fixture
def place(repo, tmp_path):
    def run(file, text, *edits, check=None):
        repo.write({file: text} if text else {"other": "x\n"})
        store = tmp_path / "snapshots"
        snapshot = freeze(Selection(), cwd=repo.root, snapshot_dir=store).snapshot
        replies = [
            EditReply(claim=f"C{n}", file=file, old=old, new=new) for n, (old, new) in enumerate(edits)
        ]
        context = QueryContext(store, {"tests": CheckSettings(command=check)} if check else {}, ())
        return asyncio.run(place_edits(PlaceEdits(snapshot=snapshot, edits=replies, protected=()), context))

    return run


def edits_of(placed):
    assert placed.rejected == {}
    return [edit for change in placed.change_set.changes for edit in change.edits]


def notebook(*sources, as_lines=True, output="x = 1 / 0", **layout):
    outputs = [{"output_type": "stream", "name": "stdout", "text": [output]}]
    cells = [
        {"cell_type": "code", "outputs": outputs, "source": source.splitlines(True) if as_lines else source}
        for source in sources
    ]
    return json.dumps({"cells": cells, "metadata": {"title": "Café"}, "nbformat": 4}, **layout) + "\n"


SOURCE = 'print("né")\nx = 1 / 0\ny = 2'
LAYOUTS = {
    "jupyter": lambda *sources: notebook(*sources, indent=1, ensure_ascii=False).encode(),
    "crlf and escapes": lambda *sources: notebook(*sources, indent=2).replace("\n", "\r\n").encode(),
    "one line": lambda *sources: notebook(*sources).encode(),
    "one string": lambda *sources: notebook(*sources, as_lines=False, indent=1).encode("utf-8-sig"),
    "crlf in cells": lambda *sources: notebook(
        *(s.replace("\n", "\r\n") for s in sources), indent=1
    ).encode(),
}


@pytest.mark.parametrize("save", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize(
    ("old", "new", "after"),
    [
        ("1 / 0", 'f("é\\\\")', SOURCE.replace("1 / 0", 'f("é\\\\")')),
        ("y = 2\n", "y = 2\nz = 3\n", f"{SOURCE}\nz = 3"),
        ("y = 2\n", "", SOURCE.removesuffix("\ny = 2")),
        (SOURCE, "", ""),
    ],
    ids=["replace", "append", "remove the last line", "empty"],
)
def test_only_the_cells_source_changes(place, save, old, new, after):
    data = save("import os", SOURCE, "end()")
    placed = place("n.ipynb", data, (old, new))
    edits = edits_of(placed)
    assert edit_bytes(placed.change_set.files[0], data, edits) == save("import os", after, "end()")


def test_two_findings_edit_a_notebook_with_a_large_output(place):
    def save(*sources):
        return notebook(*sources, output="plot " * 250_000, indent=1).encode()

    placed = place("n.ipynb", save("a = 1", "b = 1"), ("a = 1", "a = 1\na += 1"), ("b = 1", "b = 2"))
    edits = edits_of(placed)
    assert edit_bytes(placed.change_set.files[0], save("a = 1", "b = 1"), edits) == save(
        "a = 1\na += 1", "b = 2"
    )
    assert "plot" not in placed.model_dump_json()


@pytest.mark.parametrize(
    ("old", "why"),
    [
        ("same", "2 cells"),
        ('"cell_type"', "inside one cell"),
        ("# %% [code]\nsame", "inside one cell"),
        ("hunter2hunter2", "no cell"),
        ("password =", "masked secret"),
    ],
)
def test_an_edit_outside_one_cell_or_to_a_secret_is_refused(place, old, why):
    placed = place("n.ipynb", notebook("same", 'same\npassword = "hunter2hunter2"\n', indent=1), (old, "x"))
    assert why in placed.rejected["C0"]


def test_a_secret_beside_an_edit_stays_in_the_file_and_out_of_the_record(place):
    data = notebook('password = "hunter2hunter2"\nx = 1\n', indent=1).encode()
    placed = place("n.ipynb", data, ("x = 1", "x = 2"))
    assert "hunter2" not in placed.model_dump_json()
    assert edit_bytes(placed.change_set.files[0], data, edits_of(placed)) == data.replace(
        b"x = 1\\n", b"x = 2\\n"
    )


PYPROJECT = '[project]\nversion = "1"\n\n[tool.pytest.ini_options]\naddopts = "-q"\n'
SETUP = "[metadata]\nversion = 1\n\n[tool:pytest]\naddopts = -q\n"
SCRIPTS = {"test": "npm run unit", "unit": "node all.js", "ci": "node ci.js", "start": "node app.js"}
PACKAGE = json.dumps({"scripts": SCRIPTS, "jest": {"bail": 1}, "devDependencies": {"jest": "29"}}, indent=1)
MAKEFILE = "FLAGS = -x\n\nbuild:\n\tcc a.c\n\ntest: build\n\t./run $(FLAGS)\n"


@pytest.mark.parametrize(
    ("file", "text", "old", "new", "check", "warns"),
    [
        ("pyproject.toml", PYPROJECT, "-q", "-k nothing", None, True),
        ("pyproject.toml", PYPROJECT, '"-q"', '"-q', None, True),
        ("pyproject.toml", PYPROJECT, '"1"', '"2"', None, False),
        ("sub/setup.cfg", SETUP, "-q", "-k nothing", None, True),
        ("setup.cfg", "", "", SETUP, None, True),
        ("setup.cfg", SETUP, "= 1", "= 2", None, False),
        ("package.json", PACKAGE, "npm run unit", "true", None, True),
        ("package.json", PACKAGE, "all.js", "few.js", None, True),
        ("package.json", PACKAGE, '"bail": 1', '"bail": 0', None, True),
        ("package.json", PACKAGE, "ci.js", "none.js", ("npm", "run", "ci"), True),
        ("package.json", PACKAGE, "app.js", "main.js", ("npm", "run", "ci"), False),
        ("package.json", PACKAGE, '"29"', '"30"', None, False),
        ("Makefile", MAKEFILE, "./run", "-./run", None, True),
        ("Makefile", MAKEFILE, "a.c", "b.c", None, False),
        ("Makefile", MAKEFILE, "-x", "-y", ("sh", "-c", "cd . && make all"), True),
        ("ci/run.sh", "exit 1\n", "1", "0", ("env", "A=1", "sh", "./ci/run.sh"), True),
    ],
    ids=lambda value: str(value)[:14],
)
def test_an_edit_to_how_tests_run_is_called_out(place, file, text, old, new, check, warns):
    placed = place(file, text, (old, new), check=check)
    notes = patch(placed.change_set.files, edits_of(placed)).notes
    assert [file in note for note in notes] == [True] * warns


@pytest.mark.parametrize("layout", [{"indent": 2}, {}])
def test_edits_apply_one_by_one_to_a_notebook_that_was_saved_with_other_outputs(repo, place, layout):
    first = 'password = "hunter2hunter2"\nx = 1\n'
    placed = place(
        "n.ipynb", notebook(first, "y = 1", indent=1), ("x = 1", "x = 2\nz = 3"), ("y = 1", "y = 2")
    )
    repo.write({"n.ipynb": notebook(first, "y = 1", output="other", **layout)})
    (write,) = plan(repo.root, placed.change_set, ["C0"], {})
    repo.write({"n.ipynb": write.after})
    (write,) = plan(repo.root, placed.change_set, ["C1"], {("n.ipynb", digest(write.after)): write.holds})
    edited = first.replace("x = 1", "x = 2\nz = 3")
    assert write.after.decode() == notebook(edited, "y = 2", output="other", **layout)
    for changed in (notebook(first, "y = 5"), notebook(first, "y = 1", "more()"), "{"):
        repo.write({"n.ipynb": changed})
        with pytest.raises(DemurError, match="has changed"):
            plan(repo.root, placed.change_set, ["C0"], {})
