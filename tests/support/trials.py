"""One case of each protocol, taken to its end as a user would, from wherever it was stopped.

A trial's seats are commands whose replies depend on the turn alone, so asking again changes nothing.
"""

import asyncio
import json
import re
import shutil
from collections import Counter

import demur as library
from demur.cases.store.store import Store
from demur.errors import DemurError, Stopped
from demur.features.channel import refs
from demur.features.channel.mailbox import Mailbox
from demur.features.channel.parties import speak
from support.changes import AFTER, BEFORE, BUG, GUARD
from support.command_line import Ran, demur
from support.plans import CLOSE, FIX, PLAN, objects
from support.repos import Repo
from support.seats import CommandSeat, claim, every, finds, if_shown, write_config
from support.stories import ruling, says, synthesis

FINDS = finds(claim(BUG, "pay.py"))


class Trial:
    protocol = ""
    verdict = ""
    """How it ends when nothing goes wrong."""
    arguments = ()
    inner = ""
    """Where its cases are, within the store that the user names."""

    def __init__(self, folder, store=None):
        self.folder, self.repo = folder, Repo(folder / "project")
        self.root = store or self.repo.root / ".demur"
        self.store = Store(self.root / self.inner)
        self.repo.commit({"pay.py": BEFORE, "CLAUDE.md": "# Rules\n\n- Use make test.\n- Be nice.\n"})
        self.seats = {name: CommandSeat(folder, name, script) for name, script in self.scripts().items()}
        self.seat()
        self.prepare()
        self.reset()

    def seat(self, **others):
        settings = {name: seat.settings for name, seat in self.seats.items()}
        self.config = write_config(self.folder, settings | others, self.checks())

    def checks(self):
        return None

    def prepare(self):
        pass

    def reset(self):
        """As before the first command."""
        shutil.rmtree(self.root, ignore_errors=True)
        self.repo.write({"pay.py": AFTER, "plan.md": PLAN})
        for path in self.folder.glob("seat-*/request-*.json"):
            path.unlink()

    def command(self, *arguments, **options):
        where = ("--config", self.config, "--store", self.root, "--format", "json")
        return demur(*arguments, *where, **options)

    def start(self):
        return self.command(*self.arguments)

    def go_on(self):
        """The last command's result. With no case in the store, there is nothing to resume."""
        case = self.store.newest()
        return self.command("resume", case) if case else self.start()

    def cases(self):
        return [each.case for each in self.store.summaries()]

    def entries(self):
        return [(case, entry) for case in reversed(self.cases()) for entry in self.store.read(case)]

    def calls(self):
        """By the seats' own logs. A seat that was killed may log late, so only this store's cases count."""
        cases = self.cases()
        heard = (each for seat in self.seats.values() for each in seat.requests)
        return Counter((each["case"], each["turn"]) for each in heard if each["case"] in cases)

    def outcomes(self):
        """Without ids and times. A resumed seat could have read a sealed reply, and the outcome says so."""
        found = []
        # A case that died on its first entry is not found again by a rerun. It has called nobody.
        for case in (each for each in self.cases() if len(self.store.read(each)) > 1):
            outcome = library.show(case, store=self.store.root).model_dump(mode="json")
            outcome["warnings"] = [each for each in outcome["warnings"] if "independent" not in each]
            # A kill just after a review has reserved its findings' ids leaves those numbers unused.
            outcome.pop("last_id", None)
            text = re.sub(r"\d{4}-\d\d-\d\dT[\d:.+]+|\bC\d+\b", "", json.dumps(outcome))
            found.append(json.loads(text.replace(case, "")))
        return found

    def assert_sound(self):
        for case in self.cases():
            assert library.verify(case, store=self.store.root).problems == ()


class Review(Trial):
    """With a repair turn under the seal, a dispute and a defence."""

    protocol, verdict, arguments = "review", "contested", ("review", "--uncommitted")

    def scripts(self):
        repaired = {"part-1/review/b": "Let me think.", "cross": every("dispute", GUARD)}
        return {"a": {"review": FINDS}, "b": repaired}


class CheckedReview(Trial):
    """Both seats approve, so only the check stands between this and a pass."""

    protocol, verdict, arguments = "review", "fail", ("review", "--uncommitted", "--check", "tests")

    def scripts(self):
        return {"a": {}, "b": {}}

    def checks(self):
        return {"tests": ["sh", "-c", "echo broken; exit 1"]}


class CounterRead(Trial):
    """The builder revises the plan and accepts, and round two reads the revision."""

    protocol, verdict, arguments = "counter-read", "closed", ("counter-read", "plan.md", "--seat", "a")

    def scripts(self):
        return {"a": {"counter_read": if_shown(FIX.strip(), CLOSE, objects())}}

    def start(self):
        return self._answered(super().start())

    def go_on(self):
        return self._answered(super().go_on())

    def _answered(self, ran):
        if ran.code != 4:
            return ran
        self.repo.write({"plan.md": PLAN + FIX})
        reply = json.dumps({"action": "accept", "reason": "A backup comes first now."})
        return self.command("answer", ran.json["case"], "--seat", "external", "-", stdin=reply)


class Trim(Trial):
    protocol, verdict, arguments = "trim", "done", ("trim", "--no-transcript")

    def scripts(self):
        cut = {"action": "remove", "old": "- Be nice.", "new": "", "priority": "high", "reason": "Vague."}
        said = {"proposal": "P1", "reason": "It changes nothing that an agent does."}
        return {
            "a": {"proposals": {"proposals": [{**cut, "messages": []}]}},
            "b": {"critique": {"rulings": [{**said, "ruling": "accept"}]}},
        }


class Debate(Trial):
    protocol, verdict = "debate", "done"
    arguments = ("debate", "One server or two?", "--auto", "--turns", "0")

    def scripts(self):
        return {
            "a": {"speech": says("One server is plenty."), "referee": ruling()},
            "b": {"speech": says("Buy two, for restores."), "synthesis": synthesis("Buy two.")},
        }


class ProvedReview(Trial):
    """It needs the sandbox."""

    protocol, verdict, arguments = "review", "fail", ("review", "--uncommitted", "--prove")

    def scripts(self):
        proof = {"claim": "C1", "file": "proof.sh", "command": ["sh", "proof.sh"]}
        proof["content"] = f'case "$(cat pay.py)" in *"{BUG}"*) exit 1;; esac\n'
        return {"a": {"review": FINDS, "proof": {"proofs": [proof]}}, "b": {"cross": every("unsure")}}


class RevisedTrim(Trim):
    def scripts(self):
        said = {"proposal": "P1", "reason": "Say what is meant."}
        answer = {"responses": [{**said, "stance": "revise", "action": "rewrite", "new": "- Thank people."}]}
        rulings = [{"rulings": [{**said, "ruling": each}]} for each in ("accept", "revise")]
        first = super().scripts()["a"]
        return {"a": {**first, "revision": answer}, "b": {"critique": if_shown("Thank people", *rulings)}}


class ChairedDebate(Debate):
    """The chair challenges a turn, and ends when it is answered."""

    arguments = ("debate", "One server or two?")

    def start(self):
        return self._steered(super().start())

    def go_on(self):
        return self._steered(super().go_on())

    def _steered(self, ran):
        while ran.code == 4:
            steer = {"action": "end"} if ran.json["steers"] else {"action": "challenge", "target": 1}
            ran = self.command("answer", ran.json["case"], "--seat", "chair", "-", stdin=json.dumps(steer))
        return ran


class Post(Trial):
    """`resume` never posts, so to go on is to wake the seat again, as a watcher does."""

    protocol, verdict = "post", "fail"
    checks = CheckedReview.checks

    def scripts(self):
        return {"a": {"post": {"type": "verdict", "body": "Approve."}}}

    def prepare(self):
        self.repo.git("switch", "-qc", "fix")
        self.repo.commit({"pay.py": AFTER})

    def reset(self):
        super().reset()
        shutil.rmtree(self.repo.root / "collab", ignore_errors=True)
        self.mailbox = Mailbox.create(self.repo.root / "collab", ["builder", "reviewer"])
        resolved = refs.resolve(self.mailbox, "fix", "")
        self.mailbox.post(
            "builder", "review-request", "pay", f"Review {self.folder.name}.", refs="fix", resolved=resolved
        )

    def start(self):
        try:
            asyncio.run(speak(self.mailbox, "reviewer", "a", checks=["tests"], after=1, config=self.config))
        except DemurError as error:
            return Ran(3 if isinstance(error, Stopped) else 2, "", str(error))
        return Ran(0, "", "")

    go_on = start

    def outcomes(self):
        posted = [(each.type, "Check tests failed" in each.body) for each in self.mailbox.since(1)]
        return [{**each, "posted": posted} for each in super().outcomes()]


class Judge(Trial):
    """A review and then its judging. To go on is to run the eval again."""

    protocol, verdict, inner = "judge", "done", "eval"

    def scripts(self):
        labels = [{"claim": "C1", "reason": "Alike.", "label": "same_fault"}]
        return {"a": {"review": FINDS}, "j": {"judge": {"labels": labels}}}

    def prepare(self):
        shop = Repo(self.folder / "repos" / "shop" / "till")
        shop.commit({"pay.py": BEFORE})
        row = {"id": "one", "kind": "bug", "repo": "shop/till", "file": "pay.py", "lines": [3]}
        row |= {"description": "No paid orders.", "introducing_sha": shop.commit({"pay.py": AFTER})}
        self.repo.write({"cases.jsonl": json.dumps(row)})

    def start(self):
        repos = self.folder / "repos"
        return self.command("eval", "cases.jsonl", "--repos", repos, "--panel", "a", "--judge", "j")

    go_on = start


TRIALS = (Review, CheckedReview, CounterRead, Trim, Debate, Post, Judge)
