"""A change can neither pick nor alter its own reviewers."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.changes import AFTER, BEFORE, BUG
from support.command_line import demur, records
from support.seats import APPROVE, claim, finds, write_config

from demur.config.load import load_config
from demur.config.trust import trust
from demur.system.files import user_state_dir

pytestmark = pytest.mark.integration

SHELL = f"#!/bin/sh\ncat >/dev/null\necho '{json.dumps(APPROVE)}'\n"
PYTHON = f"import json, sys\nsys.stdin.read()\nprint(json.dumps({APPROVE}))\n"
FILES = {
    "pay.py": BEFORE,
    "reviewer": SHELL,
    "tools/seat.py": "import helper\n",
    "tools/helper.py": PYTHON,
    "tools/other.py": "",
    "tools/wrapper.sh": '. "${0%/*}/../reviewer"\n',
    "src/pkg/__init__.py": "",
    "src/pkg/__main__.py": "from . import core\n",
    "src/pkg/core.py": PYTHON,
    "app/__main__.py": PYTHON,
}
FORMS = [
    (["ROOT/reviewer"], "reviewer"),
    (["ROOT/link"], "reviewer"),
    (["python", "ROOT/tools/seat.py"], "tools/seat.py"),
    (["python", "ROOT/tools/seat.py"], "tools/helper.py"),
    (["python", "ROOT/tools/seat.py"], "tools/re.py"),
    (["sh", "-c", "cd ROOT && ./reviewer"], "reviewer"),
    (["sh", "ROOT/tools/wrapper.sh"], "reviewer"),
    (["env", "PYTHONPATH=ROOT/src", "python", "-m", "pkg"], "src/pkg/core.py"),
    (["python", "ROOT/app"], "app/data.txt"),
]


@pytest.fixture
def project(repo):
    repo.write(FILES)
    (repo.root / "reviewer").chmod(0o755)
    (repo.root / "link").symlink_to("reviewer")
    repo.commit()
    return repo


def seats(project, command):
    return {"a": {"command": [word.replace("ROOT", str(project.root)) for word in command]}}


def edit(project, name):
    project.write({name: FILES.get(name, "") + "# edited\n"})


def review(*flags):
    return demur("review", "--rounds", "0", *flags)


def hook():
    command = [sys.executable, "-m", "demur", "hook"]
    return json.loads(subprocess.run(command, input=b'{"session_id": "s"}', capture_output=True).stdout)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *FORMS,
        (["./reviewer"], "reviewer"),
        (["python", "tools/seat.py"], "tools/seat.py"),
        (["sh", "-c", "./reviewer"], "reviewer"),
        (["python", "-m", "pkg"], "src/pkg/core.py"),
    ],
)
def test_trust_ends_with_an_edit_to_what_a_seat_runs_and_with_no_other(project, command, name):
    write_config(project.root, seats(project, command))
    trust(project.root)
    edit(project, "pay.py")
    if "wrapper.sh" not in command[-1]:
        edit(project, "tools/other.py")
    assert load_config(project.root).seats
    edit(project, name)
    assert not load_config(project.root).seats


@pytest.mark.parametrize(("command", "name"), FORMS)
def test_the_users_own_seat_does_not_review_an_edit_to_itself(project, user_config, command, name):
    user_config(seats(project, command))
    project.write({"pay.py": AFTER})
    assert review().code == 0
    edit(project, name)
    refused = review()
    assert (refused.code, len(records())) == (2, 1)
    assert name in refused.err


@pytest.mark.parametrize(
    ("branch", "flags"), [(True, []), (True, ["--uncommitted"]), (False, ["--commit", "HEAD"])]
)
def test_a_committed_edit_is_refused_until_the_user_trusts_it(project, tmp_path, branch, flags):
    config = write_config(tmp_path / "ci", seats(project, ["ROOT/reviewer"]))
    if branch:
        project.git("switch", "-qc", "work")
    edit(project, "reviewer")
    project.commit()
    project.write({"pay.py": AFTER})
    assert review("--config", config, *flags).code == 2
    assert demur("trust", config).code == review("--config", config, *flags).code == 0


def test_a_link_that_leads_elsewhere_is_an_edit(project):
    write_config(project.root, seats(project, ["./link"]))
    trust(project.root)
    Path("link").unlink()
    Path("link").symlink_to("/bin/true")
    assert not load_config(project.root).seats


def test_an_explicit_config_that_the_change_edits_is_refused(project):
    config = write_config(project.root / "ci", seats(project, ["false"]))
    project.commit()
    write_config(project.root / "ci", seats(project, ["sh", "-c", SHELL]))
    assert review("--config", config).code == 2
    assert demur("trust", config).code == review("--config", config).code == 0


def test_trust_that_holds_only_the_configs_hash_lasts_until_a_branch_edits_a_reviewer(project):
    write_config(project.root, seats(project, ["./reviewer"]))
    trust(project.root)
    next(user_state_dir().glob("trusted/*.seats")).unlink()
    project.write({"pay.py": AFTER})
    assert review().code == 0
    edit(project, "reviewer")
    assert review().code == 2


@pytest.mark.parametrize(
    "text", ['panel = ["external"]', 'panel = ["x", "y"]', "panel = []", "panel = [", "x = 1"]
)
def test_an_untrusted_file_leaves_the_users_panel_in_the_gate(change, panel, text):
    panel.a.follow({"review": finds(claim(BUG, "pay.py"))})
    change.write({"demur.toml": text})
    assert hook()["decision"] == "block"


def test_an_untrusted_diff_only_counts_only_from_the_base(change):
    change.write({"demur.toml": "diff_only = true\n"})
    assert not load_config(change.root).diff_only
    change.commit()
    change.write({"demur.toml": "diff_only = false\n"})
    assert load_config(change.root).diff_only


UP = 'ROOT=$(cd "$(dirname "$0")/.." && pwd); '
ON_PATH = "import sys\nfrom pathlib import Path\nsys.path.insert(0, str(Path(__file__).parent / 'lib'))\n"


@pytest.mark.parametrize(
    ("script", "text", "helper"),
    [
        ("bin/seat.sh", UP + 'exec sh "$ROOT/lib/impl.sh"', "lib/impl.sh"),
        ("bin/seat.sh", UP + 'cd "$ROOT/lib"; sh first.sh', "lib/impl.sh"),
        ("bin/seat.sh", UP + 'for part in "$ROOT"/lib/*.sh; do . "$part"; done', "lib/impl.sh"),
        ("bin/seat.sh", UP + 'PYTHONPATH="$ROOT/lib" python -m impl', "lib/impl.py"),
        ("bin/seat.sh", 'cd "$(dirname "$0")"; exec sh impl.sh', "bin/impl.sh"),
        ("bin/seat.sh", 'cd "$(dirname "$0")"; exec sh "$(ls | head -1)"', "bin/impl.sh"),
        ("seat.sh", 'cd "$(dirname "$0")"; exec sh impl.sh', "impl.sh"),
        ("seat.py", ON_PATH + "import impl", "lib/impl.py"),
        ("seat.py", ON_PATH + "import impl", "lib/impl/__init__.py"),
        ("bin/seat.py", ON_PATH + "import impl", "bin/lib/impl.py"),
    ],
)
def test_a_helper_that_a_script_reaches_indirectly_is_covered(project, tmp_path, script, text, helper):
    ordinary = "\n# see pay.py\nmain = 1\n"
    project.commit({script: text + ordinary, helper: "", "lib/first.sh": "sh impl.sh\n", "main.py": ""})
    own = write_config(tmp_path / "own", seats(project, ["sh", f"ROOT/{script}"]))
    write_config(project.root, seats(project, ["sh", f"./{script}"]))
    trust(project.root)
    for unrelated in ("pay.py", "main.py", "src/pkg/core.py"):
        edit(project, unrelated)
    assert load_config(project.root).seats
    edit(project, helper)
    assert not load_config(project.root).seats
    refused = review("--config", own)
    assert (refused.code, helper in refused.err) == (2, True)
