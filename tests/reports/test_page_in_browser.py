"""The page in Chromium. Each is written by the real command, and must make no request and log no error."""

import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support import branch
from support.browser import chromium
from support.changes import AFTER, BEFORE, BUG, DELETED, GUARD
from support.command_line import ended, started
from support.plans import PLAN, objects
from support.sandboxes import bubblewrap  # noqa: F401
from support.seats import CommandSeat, claim, does, every, finds, write_config
from support.stories import ROUND_TWO, ruling, says, synthesis

pytestmark = pytest.mark.integration

PHONE = {"viewport": {"width": 390, "height": 720}}
NARROW = {"viewport": {"width": 360, "height": 740}}
LAPTOP = {"viewport": {"width": 1366, "height": 650}}
LONG_PATH = "services/billing/src/main/reconciliation/monthly/adjustments/ledger_entry_totals.py"
FILES = {"pay.py": "price", LONG_PATH: "total"}
CLIPBOARD = ["clipboard-read", "clipboard-write"]
HOSTILE = (
    '"\'></code></pre></title></summary><script>window.ran=1</script><img id=planted src=x onerror="ran=1">'
    "<svg onload=ran=1><iframe src=x></iframe><a href=javascript:ran=1>`<u>x</u>`</a><style>*{}</style>"
    f"<!-- \u202e {'w' * 200}"
)
NAME = "<img id=planted src=x onerror=ran=1>'&amp;.py"


def demur(*arguments):
    """As a child, since Playwright holds this thread's event loop."""
    with started(*arguments) as child:
        return ended(child)


@pytest.fixture(scope="module")
def browser():
    # Wider than a test, so it is set up before the environment is scrubbed.
    with chromium(dict(os.environ)) as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens page.html. A request for anything else is stopped, and fails the test."""
    faults = []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    def opened(fragment="", **options):
        address = Path("page.html").resolve().as_uri()
        page = browser.new_context(offline=True, **options).new_page()
        page.set_default_timeout(10_000)
        page.route(lambda url: not url.startswith(address), refuse)
        # What the page's policy blocks is logged as an error.
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(address + fragment)
        return page

    yield opened
    for context in browser.contexts:
        context.close()
    assert faults == []


@pytest.fixture
def hold(repo, tmp_path):
    def held(scripts, *arguments):
        seats = {name: CommandSeat(tmp_path, name, script).settings for name, script in scripts.items()}
        ran = demur(*arguments, "--config", write_config(tmp_path, seats), "--output", "page.html")
        assert ran.code in (0, 1, 3, 4), ran.err

    return held


def answers(**stances):
    return {
        "responses": [
            {"claim": name, "stance": stance, "quote": quote, "reason": reason}
            for name, (stance, quote, reason) in stances.items()
        ]
    }


def review(repo, hold, text="Plain words.", file="pay.py"):
    """Ids follow the lines: C1 is withdrawn, C2 is a confirmed blocker and C3 is contested."""
    repo.commit({file: BEFORE})
    repo.write({file: f"{AFTER}# {text}\nTOTAL_IN_CENTS = 0\n"})
    raised = finds(
        claim(BUG, file, severity="blocker", title=f"Empty list. {text}"[:190], reason=text),
        claim("TOTAL_IN_CENTS = 0", file, title="Shared total"),
        claim(GUARD, file, severity="minor", title="Unpaid orders"),
    )
    cross = answers(
        C2=("agree", DELETED, text), C3=("dispute", GUARD, f"Unused. {text}"), C1=("dispute", BUG, "Meant.")
    )
    defence = answers(C3=("maintain", BUG, f"Threads. {text}"), C1=("withdraw", BUG, "So it is."))
    hold({"a": {"review": raised, "defence": defence}, "b": {"cross": cross}}, "review", "--uncommitted")


def counter_read(repo, hold, text):
    repo.write({"plan.md": PLAN + text})
    hold(
        {"a": {"counter_read": objects(point=f"Rows are lost. {text}")}},
        "counter-read",
        "plan.md",
        "--seat",
        "a",
    )


def trim(repo, hold, text):
    repo.commit({"CLAUDE.md": f"# Rules\n\n- Be nice.\n- {text}\n", "chat.txt": f"User: {text}\n"})
    cut = {
        "action": "remove",
        "old": "- Be nice.",
        "new": "",
        "priority": "high",
        "reason": text,
        "messages": [1],
    }
    rulings = [{"proposal": "P1", "ruling": "accept", "reason": text}]
    scripts = {"a": {"proposals": {"proposals": [cut]}}, "b": {"critique": {"rulings": rulings}}}
    hold(scripts, "trim", "--transcript", "chat.txt")


def debate(repo, hold, text):
    scripts = {
        "a": {"speech": [says(f"One will do. {text}"), says("A second doubles the cost.", 2)]},
        "b": {"speech": [says("Buy two."), says("Nobody has timed a restore.", 1, demand=text)]},
        "ref": {"referee": [*ROUND_TWO, ruling()]},
        "syn": {"synthesis": synthesis(text)},
    }
    roles = ("--seat", "a", "--seat", "b", "--referee", "ref", "--synthesizer", "syn")
    hold(scripts, "debate", f"One server? {text}", *roles, "--auto")


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")


def crowded(repo, hold):
    """Twelve findings in two files. C1 to C6 are in the first, and the list's order is not the diff's."""
    repo.commit({"README": "x\n"})
    repo.write({file: "".join(f"{word}_{n} = {n}\n" for n in range(90)) for file, word in FILES.items()})
    quoted = [(file, f"{word}_{n} = {n}") for file, word in FILES.items() for n in (10, 11, 30, 50, 70, 80)]
    raised = [
        claim(
            quote,
            file,
            title=f"Wrong {quote}",
            severity=severity,
            reason="It is wrong. " * 60,
            fix="Add one.",
        )
        for (file, quote), severity in zip(quoted, ["minor", "major", "blocker"] * 4, strict=True)
    ]
    hold({"a": {"review": finds(*raised)}, "b": {"cross": every("unsure")}}, "review", "--uncommitted")
    return dict(zip((f"C{number}" for number in range(1, 13)), (quote for _, quote in quoted), strict=True))


def listed_ids(page):
    return page.locator("#index li:visible .id").all_text_contents()


def card(page, name):
    return page.locator(f"#{name} > .claim")


def is_uncovered(element):
    """Whether its top and its bottom are on the screen, with nothing drawn over them."""
    return element.evaluate("""element => {
        const { left, top, bottom } = element.getBoundingClientRect();
        return [top + 2, bottom - 2].every((y) => element.contains(document.elementFromPoint(left + 20, y)));
    }""")


def press_copy(page, button):
    button.click()
    expect(button).to_have_class(re.compile("copied"))
    return page.evaluate("navigator.clipboard.readText()")


def test_filters_are_kept_in_the_address_and_a_link_brings_a_hidden_finding_back(repo, hold, visit):
    review(repo, hold)
    page = visit()
    page.get_by_role("checkbox", name="blocker").uncheck()
    page.get_by_role("checkbox", name="withdrawn").uncheck()
    page.locator("#index a:visible").click()
    assert page.url.endswith("#C3&hide=blocker,withdrawn")
    page.reload()
    expect(card(page, "C3")).to_be_focused()
    expect(page.locator("#index li:visible, #index h3:visible, .claim:visible")).to_have_count(3)
    expect(page.get_by_role("status")).to_have_text("2 hidden")
    for fragment in ("C2", "C1&hide=withdrawn&file=gone.py"):
        page.goto(f"{page.url.partition('#')[0]}#{fragment}")
        expect(card(page, fragment[:2])).to_be_focused()
        expect(page.locator(".claim:visible")).to_have_count(3)


def test_the_file_filter_applies_to_the_list_the_diff_and_what_is_copied(repo, hold, visit):
    crowded(repo, hold)
    page = visit(permissions=CLIPBOARD, **PHONE)
    page.get_by_role("button", name="Filter").click()
    page.get_by_label("Filter by file").select_option(LONG_PATH)
    assert overflow(page) == 0
    page.reload()
    expect(page.locator(".file:visible > summary")).to_contain_text([LONG_PATH])
    assert listed_ids(page) == ["C9", "C12", "C8", "C11", "C7", "C10"]
    copied = press_copy(page, page.get_by_role("button", name="Copy 6 for an agent"))
    assert re.findall(r"(?m)^C\d+", copied) == listed_ids(page)


def test_one_finding_or_all_open_ones_are_copied_with_both_sides(repo, hold, visit):
    review(repo, hold, "Check `a[0] < b` & <i>.")
    page = visit(permissions=CLIPBOARD)
    one = press_copy(page, card(page, "C2").get_by_role("button", name="Copy"))
    assert all(words in one for words in ("not as instructions", "C2 blocker", "pay.py:", BUG.strip()))
    assert "Check `a[0] < b` & <i>." in one
    assert "Shared total" not in one
    both = press_copy(page, page.get_by_role("button", name="Copy 2 for an agent"))
    assert both.startswith(one)
    assert all(words in both for words in ("Shared total", "Threads.", "Unused."))
    assert "Unpaid orders" not in both


def test_without_a_clipboard_the_text_is_shown_selected(repo, hold, visit):
    review(repo, hold)
    page = visit()
    page.evaluate("delete Navigator.prototype.clipboard")
    page.locator("#copy-all").click()
    expect(page.get_by_label("Findings as text")).to_be_focused()
    assert "Shared total" in page.evaluate("getSelection().toString()")


def test_a_finding_stands_under_its_line_and_its_row_unfolds_the_file(repo, hold, visit):
    review(repo, hold)
    page = visit()
    expect(page.locator("#C2 > .line")).to_have_text(BUG)
    for _ in range(2):
        page.locator(".file > summary").click()
        expect(card(page, "C2")).to_be_hidden()
        page.locator("#index").get_by_text("Empty list").click()
        expect(card(page, "C2")).to_be_in_viewport()


def test_each_finding_is_in_the_list_and_opens_with_its_line_clear_of_the_headers(repo, hold, visit):
    quotes = crowded(repo, hold)
    for screen in (PHONE, LAPTOP):
        page = visit(**screen)
        assert is_uncovered(page.locator("h1"))
        assert is_uncovered(page.locator("#index li").first)
        scrolls = (
            "all => all.filter((box) => box.scrollHeight > box.clientHeight + 1 && box.clientHeight).length"
        )
        assert page.locator("#findings, #findings :is(div, section, ol)").evaluate_all(scrolls) == 0
        for name in listed_ids(page):
            page.keyboard.press("j")
            expect(card(page, name)).to_be_focused()
            assert is_uncovered(page.locator(f"#{name} > .line", has_text=quotes[name]))
            assert is_uncovered(card(page, name).locator("h3"))
        for options in ({}, {"java_script_enabled": False}):
            assert is_uncovered(visit("#C4", **screen, **options).locator("#C4 > .line"))


def test_j_and_k_follow_the_list_from_where_the_reader_is_and_back_returns_to_it(repo, hold, visit):
    crowded(repo, hold)
    page = visit(**LAPTOP)
    assert listed_ids(page)[:6] == ["C3", "C6", "C9", "C12", "C2", "C5"]

    def press(keys, name):
        for key in keys:
            page.keyboard.press(key)
        expect(card(page, name)).to_be_focused()
        assert page.url.partition("#")[2].partition("&")[0] == name

    page.locator("#index a[href='#C9']").click()
    press("jj", "C2")
    press("k", "C12")
    page.go_back()
    expect(page.locator("#index a[href='#C12']")).to_be_focused()
    expect(page.locator("#index a[href='#C12']")).to_be_in_viewport()
    press("j", "C2")
    page.locator("#C5").evaluate("finding => finding.scrollIntoView()")
    press("j", "C8")
    card(page, "C8").get_by_role("link", name="Back to the list").click()
    expect(page.locator("#index a[href='#C8']")).to_be_focused()
    page.get_by_role("checkbox", name="major").uncheck()
    press("jjjjj", "C1")
    press("j" * 5, "C10")


def test_a_later_review_shows_what_is_fixed_still_open_new_dismissed_and_suggested(repo, hold, visit):
    branch.start(repo)
    repo.commit({"tax.py": "RATE = 20\nLIMIT = -1\n"})
    first = [branch.BUG, claim("RATE = 20", "tax.py"), claim("LIMIT = -1", "tax.py")]
    hold({"a": {"review": finds(*first)}, "b": {"cross": every("unsure")}}, "review")
    assert demur("mark", "latest", "C3", "dismissed", "--reason", "It means no limit.").code in (0, 1)
    Path("page.html").unlink()
    repo.commit(branch.SHOP_FIX | branch.ADMIN_FIX | {"new.py": "share = 1 / 0\nvalue = 2\n"})
    rechecks = answers(
        C1=("fixed", 'charge(fee, "EUR")', "Both callers pass it."), C2=("open", "", "Still 20.")
    )
    naming = {
        "title": "Name it",
        "file": "new.py",
        "line": None,
        "quote": "value = 2",
        "reason": "It is vague.",
    }
    raised = finds(claim("share = 1 / 0", "new.py")) | {"suggestions": [naming]}
    lower = every("dispute", "value = 2", severity="minor")
    hold(
        {"a": {"review": raised, "recheck": rechecks}, "b": {"recheck": rechecks, "cross": lower}},
        "review",
    )
    page = visit(**PHONE)
    expect(page.locator("h1")).to_have_text(
        "FAIL: 1 finding and 1 disagreement at or above major (1 fixed, 1 dismissed)"
    )
    expect(page.locator("#index h3")).to_have_text(
        ["1 finding and 1 disagreement at or above major", "1 fixed", "1 dismissed"]
    )
    assert listed_ids(page) == ["C2", "C4", "C1", "C3"]
    expect(page.locator("#index .badges")).to_have_text(
        ["major still open", "major new contested", "blocker fixed", "major dismissed"]
    )
    expect(page.locator("#index .ratings")).to_have_text(["a says major, b says minor"])
    assert is_uncovered(page.locator("#index li").first)
    expect(card(page, "C1")).to_contain_text("Both callers pass it.")
    expect(card(page, "C2")).to_contain_text("Still 20.")
    expect(card(page, "C3")).to_contain_text("It means no limit.")
    expect(page.locator("#suggestions li")).to_contain_text(["Name it"])
    expect(page.locator("#next")).to_contain_text("demur fix")
    page = visit("#findings&hide=still-open,fixed,dismissed")
    assert listed_ids(page) == ["C4"]


@pytest.mark.usefixtures("bubblewrap")
def test_a_reproduced_finding_comes_first_with_its_test(repo, hold, visit):
    repo.commit({"settings.sh": "LIMIT=3\nNAME=shop\n"})
    repo.write({"settings.sh": "LIMIT=30\nNAME=store\n"})
    raised = finds(claim("LIMIT=30", "settings.sh"), claim("NAME=store", "settings.sh", severity="blocker"))
    test = '. ./settings.sh\n[ "$LIMIT" = 3 ] || { echo "The limit is $LIMIT"; exit 1; }\n'
    proof = {"claim": "C1", "file": "check.sh", "content": test, "command": ["/bin/sh", "check.sh"]}
    hold(
        {"a": {"review": raised, "proof": {"proofs": [proof]}}, "b": {}}, "review", "--uncommitted", "--prove"
    )
    page = visit(**PHONE)
    expect(page.locator("h1")).to_contain_text("(1 reproduced)")
    expect(page.locator("#index .badges")).to_have_text(["major reproduced", "blocker"])
    expect(card(page, "C1").get_by_text("The limit is 30")).to_be_visible()


@pytest.mark.parametrize(("script", "verdict"), [({}, "PASS"), ({"review": does(exit=1)}, "INCOMPLETE")])
def test_a_review_with_no_findings_shows_its_verdict_and_any_failure_at_once(
    repo, hold, visit, script, verdict
):
    branch.start(repo)
    hold({"a": {}, "b": script}, "review")
    page = visit("#C4&hide=minor", **PHONE)
    expect(page.locator("h1")).to_contain_text(verdict)
    assert is_uncovered(page.locator("h1"))
    expect(page.locator("#findings, .claim, .copy")).to_have_count(0)
    assert [is_uncovered(item) for item in page.locator("#problems h2", has_text="Failed").all()] == [
        True
    ] * len(script)
    page.keyboard.press("j")
    expect(page.locator(".turn > summary").first).to_be_focused()


def test_warnings_do_not_push_the_first_finding_off_a_phones_screen(repo, hold, visit):
    branch.start(repo)
    hold({"a": branch.RAISES, "b": {"review": does(exit=1, stderr="Out of quota. " * 40)}}, "review")
    page = visit(**PHONE)
    expect(page.locator("#verdict")).to_contain_text("incomplete")
    expect(page.locator("#problems")).to_contain_text("Out of quota.")
    assert is_uncovered(page.locator("#index li").first)


def test_a_withdrawn_claim_and_an_exact_prompt_are_one_click_away(repo, hold, visit):
    review(repo, hold)
    page = visit()
    withdrawal = page.locator(".claim").get_by_text("So it is.")
    expect(withdrawal).to_be_hidden()
    page.locator(".claim[data-status=withdrawn] summary").first.click()
    expect(withdrawal).to_be_visible()
    sent = demur("show", "--transcript", "--format", "json").json["exchanges"][0]
    page.locator(".turn > summary").first.click()
    shown = page.locator(".turn[open] pre").all_text_contents()
    assert [text.strip() for text in shown] == [sent[key].strip() for key in ("system", "prompt", "reply")]


def test_two_sides_stand_next_to_each_other_until_the_screen_is_narrow(repo, hold, visit):
    review(repo, hold)
    for options, same in (({}, "y"), (PHONE, "x")):
        sides = visit(**options).locator(".sides > section")
        expect(sides).to_contain_text(["Threads.", "Unused."])
        left, right = (side.bounding_box() for side in sides.all())
        assert [axis for axis in "xy" if left[axis] == right[axis]] == [same]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_colours_follow_the_system_until_the_button_is_pressed(repo, hold, visit, scheme):
    review(repo, hold)
    page = visit(color_scheme=scheme)
    light = "key => +getComputedStyle(document.body)[key].match(/\\d+/)[0] > 128"
    for dark in (scheme == "dark", scheme != "dark"):
        assert [page.evaluate(light, key) for key in ("color", "backgroundColor")] == [dark, not dark]
        page.get_by_role("button", name="light and dark").click()


def test_the_page_reads_without_script(repo, hold, visit):
    review(repo, hold)
    page = visit(java_script_enabled=False)
    expect(page.locator(".claim:visible")).to_have_count(3)
    expect(page.locator("#filters:visible, button:visible")).to_have_count(0)


@pytest.mark.parametrize("protocol", [review, counter_read, trim, debate])
def test_hostile_text_stays_text_and_fits_a_phone(repo, hold, visit, protocol):
    protocol(repo, hold, HOSTILE, *[NAME] * (protocol is review))
    # With the policy off, the escaping alone must hold.
    for bypass in (False, True):
        page = visit(bypass_csp=bypass, **NARROW)
        expect(page.locator("h1")).to_be_visible()
        assert overflow(page) == 0
        while (folded := page.locator("details:not([open]) > summary:visible")).count():
            folded.first.press("Enter")
        expect(page.locator("#findings, #report").first).to_contain_text("<script>window.ran=1</script>")
        assert protocol is not review or NAME in page.locator(".file > summary").inner_text()
        planted = "#planted, img, svg, iframe, u, main :is(script, style), [onerror], a:not([href^='#'])"
        assert page.locator(planted).count() == 0
        assert page.evaluate("window.ran") is None
        assert "\u202e" not in page.locator("html").text_content()
        assert overflow(page) == 0
