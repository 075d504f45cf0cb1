import pytest
from support.model_server import ModelServer
from support.seats import APPROVE, scripted, served

import demur
from demur.features.review.context import index
from demur.features.review.context.code import LEAST_ROOM, find_code_context
from demur.subjects.repo.freeze import Selection, freeze
from demur.subjects.text.parts import split

KEY = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
PAY = "def charge(amount):\n    return amount\n"
NEW_PAY = "def charge(amount, currency):\n    return amount\n"
SHOP = "from pay import charge\n\n\ndef buy():\n    return charge(1)\n"


@pytest.fixture
def frozen(repo, tmp_path):
    def freeze_change(before, after):
        repo.commit(before)
        repo.write(after)
        return freeze(Selection(uncommitted=True), cwd=repo.root, snapshot_dir=tmp_path / "snapshots")

    return freeze_change


@pytest.fixture
def context(frozen, tmp_path):
    return lambda before, after: find_code_context(tmp_path / "snapshots", (), frozen(before, after))


def places(items):
    return [(item.kind, item.name, item.file) for item in items]


@pytest.mark.parametrize("diff_only", [False, True])
def test_the_first_round_is_sent_the_caller_that_a_new_signature_breaks(repo, project, diff_only):
    repo.commit({"pay.py": PAY, "shop.py": SHOP})
    repo.write({"pay.py": NEW_PAY})
    script, prompts = scripted({"a": {"review": APPROVE}, "b": {"review": APPROVE}}), []
    with ModelServer(lambda call: prompts.append(call.prompt) or script(call)) as server:
        config = project(a=served(server, "a"), b=served(server, "b"))["config"]
        demur.review(config=config, diff_only=diff_only)
    sent = "use of charge at shop.py:4-5\ndef buy():\n    return charge(1)\n"
    assert [sent in prompt for prompt in prompts] == [not diff_only] * 2


@pytest.mark.parametrize(
    ("suffix", "definition", "caller"),
    [
        ("js", "export function charge(a) {\n}", "import {charge} from './pay'\nconst f = () =>\n charge(1)"),
        ("ts", "export const charge = (a) => {\n}", "import * as p from './pay'\np.charge(1)"),
        ("go", "package p\nfunc (s *Pay) charge(a int) {\n}", "package p\nfunc f(s *Pay) {\n s.charge(1)\n}"),
        ("java", "class Pay {\n int charge(int a) {}\n}", "class S {\n void f(Pay p) {\n p.charge(1); } }"),
        ("c", "int charge(int a)\n{\n}", "void f(void) {\n charge(1);\n}"),
        ("cpp", "int Pay::charge(int a) {\n}", "void f(Pay *p) {\n p->charge(1);\n}"),
        ("cs", "class Pay {\n int charge(int a)\n {}\n}", "class S : Pay {\n void F() {\n charge(1); } }"),
        ("rs", "pub fn charge(a: i32) {\n}", "fn f() {\n pay::charge(1);\n}"),
        ("php", "<?php\nclass Pay {\n function charge($a) {}\n}", "<?php\n$p = new Pay;\n$p->charge(1);"),
        ("rb", "class Pay\n def charge(a)\n end\nend", "def f\n Pay.charge(1)\nend"),
        ("kt", "fun charge(a: Int) {\n}", "fun f() {\n charge(1)\n}"),
        ("lua", "function charge(a)\n  return 1\nend", "local pay = require('pay')\npay.charge(1)"),
    ],
)
def test_callers_are_found_in_each_language(context, suffix, definition, caller):
    before = {f"pay.{suffix}": f"{definition}\n", f"shop.{suffix}": f"{caller}\n"}
    [item] = context(
        before, {f"pay.{suffix}": definition.replace("charge(", "charge(b, ").replace("= (", "= (b, ")}
    )
    assert (item.kind, item.file) == ("caller", f"shop.{suffix}")
    assert "charge(1)" in item.text


@pytest.mark.parametrize("after", ["def bill(amount):\n    return amount\n", "pass\n"])
def test_a_renamed_or_removed_definition_is_shown_with_those_who_still_call_it(context, after):
    items = context({"pay.py": PAY, "shop.py": SHOP}, {"pay.py": after})
    assert places(items) == [("caller", "charge", "shop.py")]


def test_namesakes_comments_and_strings_are_not_callers(context):
    others = {
        "battery.py": "def charge(cell):\n    pass\n\n\ncharge(1)\n",
        "phone.py": "from battery import charge\n\ncharge(1)\n",
        "notes.py": "import pay\n\n# pay.charge(1)\nprint('é pay.charge(1)')\n",
        "web.js": "charge(1)\n",
    }
    items = context({"pay.py": PAY, "shop.py": SHOP, **others}, {"pay.py": NEW_PAY})
    assert places(items) == [("caller", "charge", "shop.py")]


def test_a_call_on_this_means_the_classes_own_method(context):
    chat = "class Chat {\n  ask(text) {\n    return text\n  }\n}\n"
    bot = "import {Chat} from './chat'\nclass Bot extends Chat {\n  run() {\n    CALL\n  }\n}\n"
    before = {"chat.js": chat, "bot.js": bot, "a_script.js": "function ask(question) {\n}\n"}
    [item] = context(before, {"bot.js": bot.replace("CALL", "this.ask('hi')")})
    assert (item.kind, item.file, item.first, item.last) == ("definition", "chat.js", 2, 4)


def test_an_inherited_method_is_found_through_the_imported_subclass(context):
    before = {
        "common.py": "class Common:\n    def get_by_ids(cls):\n        pass\n",
        "docs.py": "from common import Common\n\n\nclass Docs(Common):\n    pass\n",
        "app.py": "from docs import Docs\n",
    }
    items = context(before, {"app.py": before["app.py"] + "Docs.get_by_ids()\n"})
    assert places(items) == [("definition", "get_by_ids", "common.py")]


def test_a_changed_signature_comes_before_a_changed_body_and_a_new_call(context):
    before = {
        "a.py": "from util import clean\n\n\ndef total(rows):\n    rows.sort()\n",
        "util.py": "def clean(rows):\n" + "    rows.pop()\n" * 200,
        "use.py": "from a import total\n\ntotal([])\n",
        "pay.py": PAY,
        "shop.py": SHOP,
    }
    items = context(before, {"a.py": before["a.py"] + "    clean(rows)\n", "pay.py": NEW_PAY})
    assert [(item.name, item.for_files) for item in items] == [
        ("charge", ("pay.py",)),
        ("total", ("a.py",)),
        ("clean", ("a.py",)),
    ]
    assert len(items[2].text) < 1000
    assert items[2].text.endswith("\n...")


def test_a_caller_has_its_functions_head_and_no_padding_or_secret(context):
    body = "    step()\n" * 30 + f"    charge('{KEY}')\n" + "    step()\n" * 30
    shop = f"# Copyright\nfrom pay import charge\ndef buy():\n{body}"
    [item] = context({"pay.py": PAY, "shop.py": shop}, {"pay.py": NEW_PAY})
    assert item.text.startswith("def buy():\n...\n    step()\n    step()\n    charge(")
    assert item.text.count("\n") == 6
    assert KEY not in item.text


def test_nothing_is_sent_for_a_new_comment_or_a_caller_that_the_diff_shows(context):
    assert context({"pay.py": PAY, "shop.py": SHOP}, {"pay.py": PAY.replace(":\n", ":\n    # Why.\n")}) == []
    assert context({"pay.py": PAY}, {"pay.py": NEW_PAY, "shop.py": SHOP + "    done = 1\n"}) == []


def test_generated_files_are_never_sent(context):
    before = {
        ".gitattributes": "made.py linguist-generated\n",
        "made.py": SHOP,
        "shop_pb2.py": SHOP,
        "stub.py": f"# Code generated by a tool. DO NOT EDIT.\n{SHOP}",
    }
    items = context({"pay.py": PAY, "shop.py": SHOP, **before}, {"pay.py": NEW_PAY})
    assert [item.file for item in items] == ["shop.py"]


def test_a_common_name_neither_hides_a_rare_one_nor_its_own_real_caller(context, monkeypatch):
    monkeypatch.setattr(index, "LINES_IN_PASS", 500)
    noise = {f"a/noise_{number}.py": "cell.charge(1)\n" * 50 for number in range(40)}
    refund = "def refund_all({}):\n    pass\n"
    before = {"pay.py": PAY + refund.format(""), "z/shop.py": SHOP, "z/undo.py": "refund_all()\n", **noise}
    items = context(before, {"pay.py": NEW_PAY + refund.format("why")})
    assert [item.file for item in items] == ["z/shop.py", "z/undo.py"]


def test_the_room_is_shared_among_the_changed_definitions(context):
    names = [f"charge_{letter}" for letter in "abcdefgh"]
    before = {"pay.py": "".join(PAY.replace("charge", name) for name in names)}
    before |= {f"{name}_{copy}.py": SHOP.replace("charge", name) for name in names for copy in range(10)}
    items = context(before, {"pay.py": before["pay.py"].replace("(amount)", "(amount, currency)")})
    assert [item.name for item in items[:8]] == names
    assert len(items) < 80
    assert sum(len(item.text) for item in items) <= LEAST_ROOM


def test_the_diff_is_widened_without_its_licence_and_distant_imports(frozen):
    imports = "".join(f"import module_{number}\n" for number in range(10))
    before = f"# Copyright Example\n# All rights reserved.\n\n{imports}"
    [part] = split(frozen({"a.py": before}, {"a.py": before + "import extra\n"}), 10_000).parts
    assert "@@ -11,3 +11,4 @@" in part.text
    assert "Copyright" not in part.text
    assert "module_6" not in part.text
