"""The page in Chromium. Each is written by the real command, and must make no request and log no error."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.browser import chromium
from support.changes import AFTER, BEFORE, BUG, DELETED, GUARD
from support.command_line import ended, started
from support.plans import PLAN, objects
from support.seats import CommandSeat, claim, finds, write_config
from support.stories import ROUND_TWO, ruling, says, synthesis

pytestmark = pytest.mark.integration

PHONE = {"viewport": {"width": 360, "height": 740}}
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

    def opened(**options):
        address = Path("page.html").resolve().as_uri()
        page = browser.new_context(offline=True, **options).new_page()
        page.set_default_timeout(10_000)
        page.route(lambda url: not url.startswith(address), refuse)
        # What the page's policy blocks is logged as an error.
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(address)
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
        assert ran.code in (0, 1, 4), ran.err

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


def test_filters_hide_claims_in_the_index_and_the_diff_and_a_link_brings_one_back(repo, hold, visit):
    review(repo, hold)
    page = visit()
    page.get_by_role("checkbox", name="blocker").uncheck()
    page.get_by_role("checkbox", name="withdrawn").uncheck()
    expect(page.locator(".claim:visible")).to_contain_text(["Shared total"])
    expect(page.locator("#index li:visible, .claim:visible")).to_have_count(2)
    expect(page.get_by_role("status")).to_have_text("1 of 3 claims")
    page.goto(f"{page.url}#claim-1")
    expect(page.locator("#claim-1")).to_be_focused()
    expect(page.locator(".claim:visible")).to_have_count(3)


def test_a_claim_stands_under_its_line_and_its_index_row_unfolds_the_file(repo, hold, visit):
    review(repo, hold)
    page = visit()
    expect(page.locator(".line:has(+ #claim-1)")).to_have_text(BUG)
    for _ in range(2):
        page.locator(".file > summary").click()
        expect(page.locator("#claim-1")).to_be_hidden()
        page.locator("#index").get_by_text("Empty list").click()
        expect(page.locator("#claim-1")).to_be_in_viewport()


def test_j_and_k_step_through_the_claims_that_are_shown(repo, hold, visit):
    review(repo, hold)
    page = visit()
    page.get_by_role("checkbox", name="withdrawn").press("Space")
    for key, title in (
        ("j", "Empty list"),
        ("j", "Shared total"),
        ("j", "Shared total"),
        ("k", "Empty list"),
    ):
        page.keyboard.press(key)
        expect(page.locator(".claim:focus > h3")).to_contain_text(title)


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
    expect(page.locator("#filters")).to_be_hidden()


@pytest.mark.parametrize("protocol", [review, counter_read, trim, debate])
def test_hostile_text_stays_text_and_fits_a_phone(repo, hold, visit, protocol):
    protocol(repo, hold, HOSTILE, *[NAME] * (protocol is review))
    # With the policy off, the escaping alone must hold.
    for bypass in (False, True):
        page = visit(bypass_csp=bypass, **PHONE)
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
