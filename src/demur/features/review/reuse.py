"""When a stored review can take the place of a new one."""

from demur.cases.queries import QueryContext
from demur.cases.reuse import Policy, Step, choose_step, fingerprint
from demur.cases.store.entries import Opened
from demur.cases.store.history import History
from demur.cases.store.store import Store
from demur.features.review.protocol.queries import NAMES_KEY, LookUpNames, SymbolMatches
from demur.features.review.queries import HANDLERS


def review_key(opened: Opened) -> str:
    """The cache key of a review.

    Earlier findings do not count, since every review adds to them. Nor do commit messages, so that committing
    reviewed work needs no new review. `context_digest` stands for the rules and the related code, of which a
    follow-up holds only a part.
    """
    brief = opened.brief | {"context": (opened.brief.get("context") or {}).get("task", "")}
    if globs := (brief["subject"].get("snapshot") or {}).get("excluded_globs"):
        # They also decide which unchanged files a seat may see.
        brief["excluded_globs"] = globs
    reads_tree = bool(brief.get("prove"))
    return fingerprint(opened.model_copy(update={"brief": brief}), ignore=["earlier"], reads_tree=reads_tree)


def _choose(opened: Opened, stored: History | None, store: Store) -> Step:
    """The usual rule, but for an interrupted case, which the new request lists as unfinished."""
    if stored and "unfinished" in (recorded := stored.opened.brief.get("earlier", {})):
        earlier = opened.brief["earlier"] | {"unfinished": recorded["unfinished"]}
        opened = opened.model_copy(update={"brief": opened.brief | {"earlier": earlier}})
    return choose_step(opened, stored, store)


FOLLOW_UP_POLICY = Policy(choose=_choose)


async def lookups_still_match(stored: History, opened: Opened, context: QueryContext) -> bool:
    """Whether the code that the stored review looked up is unchanged. Other files may have changed."""
    found = stored.found.get(NAMES_KEY)
    if not found:
        return True
    before, now = stored.opened.brief["subject"]["snapshot"], opened.brief["subject"]["snapshot"]
    # The commit decides which of the tree's files may be shown.
    if all(before.get(name) == now.get(name) for name in ("tree", "commit")):
        return True
    matches = SymbolMatches.model_validate(found.fact)
    return matches == await context.answer(LookUpNames(snapshot=now, search=matches.search), HANDLERS)
