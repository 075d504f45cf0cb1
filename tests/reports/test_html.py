"""The HTML page as a file: what it holds, where, and that no text becomes markup."""

import re
import sys
from base64 import b64encode
from hashlib import sha256
from html.parser import HTMLParser
from pathlib import Path
from xml.etree.ElementTree import TreeBuilder

import pytest
from support.any_report import render
from support.changes import BUG
from support.command_line import demur
from support.outcomes import CASE, busy, claim, place, position, review, saying
from support.seats import APPROVE, CommandSeat, finds, write_config
from support.seats import claim as raised

from demur.cases.outcome import Exchange, Mark, Transcript
from demur.cases.page import PageData
from demur.features.review.protocol.outcome import Coverage
from demur.subjects.text.fences import fence
from demur.subjects.text.subject import Document, Skipped, Subject

DIFF = """\
diff --git a/old.py b/pay.py
rename from old.py
rename to pay.py
--- a/old.py
+++ b/pay.py
@@ -1,3 +1,4 @@
 def pay(order):
-    check(order)
+    total = order.total
+    charge(total)
     return "paid"
"""
HOSTILE = (
    '</code></pre>"><script>alert(1)</script><img src=//x.test> `<b>` \u202e\x1b[2J\n::error::x ##[group]'
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tree = TreeBuilder()
        self.feed(html.strip())
        self.root = self.tree.close()

    def handle_starttag(self, tag, attrs):
        self.tree.start(tag, dict(attrs))
        if tag in ("meta", "link", "input"):
            self.tree.end(tag)

    def handle_endtag(self, tag):
        assert self.tree.end(tag).tag == tag

    def handle_data(self, data):
        self.tree.data(data)

    def __getitem__(self, name):
        return self.root.find(f".//*[@id='{name}']")


def words(element):
    return "".join(element.itertext())


def page_of(outcome, diff=DIFF, documents=(), transcript=None):
    subject = Subject(kind="documents" if documents else "diff", title="", diff=diff, documents=documents)
    return Page(render(outcome, "html", background=PageData(subject, transcript)))


def above_the_card(page):
    rows = [
        row for row in page["subject"].iter() if row.tag in ("summary", "article") or "data-new" in row.attrib
    ]
    return rows[[row.tag for row in rows].index("article") - 1]


@pytest.mark.parametrize(
    ("at", "above"),
    [
        (place("pay.py", 2, "    total = order.total"), "    total = order.total"),
        (place("pay.py", 2, "    check(order)", side="old"), "    check(order)"),
        (place("old.py", 2, "    check(order)", side="old"), "    check(order)"),
        (place("pay.py", 2, "total").model_copy(update={"end_line": 3}), "    charge(total)"),
        (place("pay.py", None, "rename to pay.py"), "pay.py renamed from old.py +2 -1 1 open"),
    ],
)
def test_a_finding_stands_under_the_last_line_of_its_quote(at, above):
    assert words(above_the_card(page_of(review("fail", claims=(claim(place=at),))))) == above


def test_a_finding_repeats_its_quote_unless_a_link_to_it_shows_the_quoted_line():
    texts = ["one", "two", "x" * 500, "four", "five", "six", "rewritten"]
    spots = [(1, 1), (1, 1), (3, 3), (4, 6), (5, 5)]
    places = [
        place("a.txt", first, texts[first - 1]).model_copy(update={"end_line": last}) for first, last in spots
    ]
    places.append(place("a.txt", 7, "as it was"))
    claims = tuple(claim(f"C{number}", place=at) for number, at in enumerate(places, 1))
    page = page_of(review("fail", claims=claims), "", (Document(path="a.txt", text="\n".join(texts)),))
    assert [found.id for found in claims if page[found.id][0].tag == "div"] == ["C1", "C5"]
    assert [found.id for found in claims if page[found.id].find(".//pre") is None] == ["C1", "C5"]
    assert [words(line) for line in page["subject"].findall(".//div[@data-new]")] == texts


def test_far_into_a_long_subject_only_files_with_a_claim_are_coloured():
    texts = {"long.txt": "words\n" * 1000, "plain.py": "return '<b>'\n", "pay.py": "return 1\n"}
    documents = [Document(path=path, text=text) for path, text in texts.items()]
    page = page_of(
        review("fail", claims=(claim(place=place("pay.py", 1, "return 1")),)), "", tuple(documents)
    )
    plain, noted = page.root.findall(".//div[@data-new='1']/code")[1:]
    assert (words(plain), len(plain)) == ("return '<b>'", 0)
    assert words(noted[0]) == "return"


def test_a_finding_in_a_document_stands_at_its_line():
    found = review("fail", claims=(claim(place=place("plan.md", 3, "Ship it.")),))
    page = page_of(found, "", (Document(path="plan.md", text="# Plan\n\nShip it.\nRest.\n"),))
    *_, (line, card), last = page["subject"].find("details")
    assert (words(line), card.tag, words(last)) == ("Ship it.", "article", "Rest.")


@pytest.mark.parametrize(
    "at", [place("pay.py", 2, "far()", within="repository"), place("lock.json", 2, "far()"), None]
)
def test_a_finding_outside_the_diff_is_shown_with_its_quote(at):
    page = page_of(review("fail", claims=(claim(place=at, quote="far()"),)))
    assert page["subject"].find(".//article") is None
    assert words(page["elsewhere"].find(".//pre")).strip() == "far()"


def test_every_claim_has_one_card_and_one_row_that_leads_to_it():
    page = page_of(busy().with_marks([Mark(id="C1", mark="dismissed")]))
    rows = page["index"].findall(".//li")
    statuses = [row.get("data-status") for row in rows]
    assert statuses == ["open", "contested", "dismissed", "withdrawn", "unsupported"]
    assert [page[row[0].get("href")[1:]].find("article").get("data-status") for row in rows] == statuses
    assert len(page.root.findall(".//article")) == len(statuses)
    assert "Let go" in words(page["process"])


def test_a_dispute_is_shown_side_by_side_and_agreement_is_folded_unless_it_found_more_code():
    page = page_of(busy())
    held, against = page["C3"].find(".//div[@class='sides']")
    assert "The reset job does not." in words(held)
    assert "The caller holds the lock." in words(against)
    assert "The test counts four." in words(page["C2"])
    assert page["C2"].find(".//details") is None
    plain = page_of(review("fail", claims=(claim(responses=[position("b", "agree", "So it is.")]),)))
    assert "So it is." in words(plain["C1"].find(".//details"))


@pytest.mark.parametrize("fail_on", ["blocker", "major", "minor", "never"])
def test_the_headings_of_the_list_give_the_counts_of_the_verdict(fail_on):
    more = {"fail_on": fail_on, "checks": (), "fixed": (claim("C7"),), "last_id": 7}
    claims = (*busy().claims[:4], claim("C6"))
    outcome = (
        busy().model_copy(update={**more, "claims": claims}).with_marks([Mark(id="C6", mark="dismissed")])
    )
    page = page_of(outcome)
    *counted_groups, withdrawn = page["index"]
    assert words(withdrawn[0]) == "1 withdrawn"
    assert sum(len(rows) for _, rows in counted_groups) == 5
    for heading, rows in counted_groups:
        assert words(heading) in words(page["verdict"])
        assert sum(map(int, re.findall(r"\d+", words(heading)))) == len(rows)


def test_the_list_and_the_card_say_who_said_what():
    lower = position("b", "dispute", "Rare.", severity="minor", severity_only=True)
    revised = position("a", "revise", "Only on retry.", fix="Count first.")
    found = claim("C1", "contested", responses=[lower, position("c", "dispute", "No.")])
    page = page_of(review("fail", claims=(found, claim("C2", responses=[revised], fix="Count first."))))
    contested, agreed = map(words, page["index"].iter("li"))
    assert contested.endswith("raised by a, disputed by c a says major, b says minor")
    assert agreed.endswith("raised by a")
    assert "Only on retry. (written by a)" in words(page["C2"])
    assert "Count first. (written by a)" in words(page["C2"])


def test_a_finding_that_is_open_only_in_the_working_tree_is_listed_as_such():
    page = page_of(review(elsewhere=(claim("C3"),), last_id=3))
    assert "still open in your working tree" in words(page["index"].find(".//h3"))
    assert page["fixed"].find("div").get("id") == "C3"


def test_a_failed_check_and_an_unread_file_come_before_the_diff():
    unread = Coverage(skipped=(Skipped(file="huge.sql", reason="too long"),))
    text = words(page_of(busy().model_copy(update={"coverage": unread})).root.find(".//main"))
    assert max(text.index("tests failed"), text.index("huge.sql")) < text.index("def pay")


def test_colouring_changes_no_text_and_a_removed_quote_mark_tints_no_added_line():
    lines = ['-x = """', "+if x:", "+\tpass  ", "+", "+" + "y" * 900]
    diff = "--- a/a.py\n+++ b/a.py\n@@ -1 +1,4 @@\n" + "\n".join(lines) + "\n"
    rows = page_of(review(), diff)["subject"].findall(".//div/code")
    assert [words(row) for row in rows] == [line[1:] for line in lines]
    assert (rows[1][0].text, rows[1][0].get("class")) == ("if", "k")


@pytest.mark.parametrize("value", saying(HOSTILE), ids=lambda value: type(value).__name__)
def test_hostile_text_stays_text(value):
    subject = Subject(
        kind="diff",
        title="",
        diff=DIFF.replace("charge(total)", HOSTILE.replace("\n", "")),
        documents=(Document(path=HOSTILE, text=HOSTILE),),
    )
    html = render(value, "html", background=PageData(subject, saying(HOSTILE)[1]))
    main = Page(html).root.find(".//main")
    assert not {"script", "img", "b"} & {each.tag for each in main.iter()}
    assert all(re.fullmatch(r"#(C\d+|findings|shared-\d+)", link.get("href")) for link in main.iter("a"))
    assert "<script>alert(1)</script>" in words(main)
    assert "\\u202e\\x1b[2J" in words(main)
    assert not re.search(r"(?m)[^\n\t -~]|^\s*::|##\[", html)


def test_the_policy_allows_the_pages_own_style_and_script_and_nothing_else():
    root = page_of(busy()).root
    policy = root.find(".//meta[@http-equiv]").get("content")
    assert policy.startswith("default-src 'none';")
    for tag in ("style", "script"):
        (only,) = root.iter(tag)
        assert f"{tag}-src 'sha256-{b64encode(sha256(only.text.encode()).digest()).decode()}';" in policy
    assert not [key for each in root.iter() for key in each.attrib if re.match("on|style|src", key)]


def test_what_prompts_share_is_stored_once_and_each_prompt_can_be_put_together_exactly():
    prompts = [f"\nRead this.\n{fence('diff', 'a < b' * 200)}\nNow task {n}." for n in range(3)]
    turns = [Exchange(turn="t", seat="a", kind="review", system="", prompt=each) for each in prompts]
    page = page_of(review(), transcript=Transcript(case=CASE, exchanges=tuple(turns)))
    assert words(page.root).count("a < b" * 200) == 1
    for link in page["turns"].iter("a"):
        link.text = words(page[link.get("href")[1:]])
    assert [words(each) for each in page["turns"].iter("pre")] == prompts


@pytest.fixture
def reviewed(tmp_path):
    """Runs a review in which seat a finds something, beside the given second seat."""

    def run(other, *flags):
        Path("pay.py").write_text(f"def pay():\n    {BUG.strip()}\n")
        first = CommandSeat(tmp_path, "a", {"review": finds(raised(BUG, "pay.py", title="Words of a"))})
        config = write_config(tmp_path, {"a": first.settings, "b": other})
        return demur("review", "pay.py", "--config", config, "--rounds", "0", *flags)

    return run


def test_the_page_of_a_sealed_round_holds_no_reply(reviewed):
    waiting = reviewed({"model": "external"}, "--format", "html")
    assert waiting.code == 4
    assert "sealed until every seat has answered" in words(Page(waiting.out)["turns"])
    assert "Words of a" not in waiting.out + demur("show", "--transcript", "--format", "html").out


def test_show_open_gives_the_browser_a_page_of_the_frozen_subject(reviewed, tmp_path, monkeypatch):
    reviewed(CommandSeat(tmp_path, "b", {"review": APPROVE}).settings)
    Path("pay.py").write_text("changed since\n")
    Path("browser.py").write_text("import sys; open('opened', 'w').write(sys.argv[1])")
    monkeypatch.setattr("webbrowser._tryorder", None)
    monkeypatch.setenv("BROWSER", f"{sys.executable} browser.py %s")
    assert demur("show", "--open").code == 1
    file = Path(Path("opened").read_text().removeprefix("file://"))
    page = Page(file.read_text())
    assert file.stat().st_mode & 0o077 == 0
    assert "def pay():" in words(page["subject"])
    assert "Words of a" in words(page["turns"])

    monkeypatch.setattr("webbrowser._tryorder", [])
    assert Path("r.html").resolve().as_uri() in demur("show", "--open", "-o", "r.html").err
    refused = demur("show", "--open", "--format", "json")
    assert (refused.code, refused.out) == (2, "")
