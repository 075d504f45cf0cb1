"""The text that a model writes around its JSON answer: reasoning, introductions and remarks.

Nothing here decides that work is good. These functions only tell when text is harmless enough to ignore, and
when it is not, the seat is asked again or the review is incomplete.
"""

import re

_NAMES = "think|thinking|thought|thoughts|reason|reasoning|reflection|analysis|scratchpad|seed:think|mm:think"
_MARKS = (
    (rf"<(?:{_NAMES})(?: [^<>]*)?>", rf"</(?:{_NAMES})>"),
    (rf"\[(?:{_NAMES})\]", rf"\[/(?:{_NAMES})\]"),
    (r"◁think▷", r"◁/think▷"),
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),
    (r"(?:<\|start\|>assistant)?<\|channel\|>analysis", r"<\|channel\|>final[^{]{0,40}<\|message\|>"),
    (rf"```(?:{_NAMES})\n", r"\n```(?=\s)"),
    (r"Thinking\.\.\.\s", r"\.\.\.done thinking\."),
)
"""How models open and close their reasoning."""
_REASONING = [(re.compile(start, re.IGNORECASE), re.compile(end, re.IGNORECASE)) for start, end in _MARKS]
_UNOPENED_END = re.compile(r"</think>\s*(?=[{`]|\Z)|^</think>$", re.MULTILINE)
"""Some servers put the opening tag in the prompt, so that the reply has only the closing one."""

_COURTESY = re.compile(
    r"(sure|okay|ok|certainly|done|thanks|thank you|lgtm|that is all|that's all)"
    r"|((here|below) (is|are)|here's) (it|my|the)( (final|full|code|json|requested))*"
    r"( (review|answer|verdict|reply|response|result|assessment|json))?( (as|in) json)?"
    r"|here (it is|you go|you are)|(my |the )?(final )?(review|answer|verdict|reply|result)( follows)?"
    r"|i('ve| have)? (carefully )?(read|reviewed|checked|examined|looked (at|over|through))"
    r" (it|(the|this|your) (whole )?(change|changes|diff|code|patch|plan|document))( carefully| closely)?"
    r"|(i )?(found|see|have) (no|nothing)( \w+){0,3}"
    r"|no( \w+){0,2} (issue|problem|fault|bug|finding)s?( found)?"
    r"|((it|this|everything|the (change|diff|code|patch)) )?(looks|is) (good|fine|correct|clean)( to me)?"
    r"|(i )?hope (this|that|it) helps"
    r"|(please )?let me know if you (need|have|want|would like)( \w+){1,5}",
    re.IGNORECASE,
)
"""The only sentences that may stand around an approval. Any other could be a refusal or a second thought."""

_ALARM = re.compile(
    r"\b(blocker|critical|(major|serious|severe) (bug|fault|issue|problem|flaw)s?|must (be )?fix(ed)?"
    r"|(do not|don't|should not|shouldn't|must not) (be )?(merge|ship)\w*|request\w*[ _-]*changes)\b",
    re.IGNORECASE,
)
_FAULT = re.compile(
    r"\b(major|bugs?|buggy|vulnerab\w+|injection|exploit\w*|crash\w*|leak\w*|los(s|es)|race|regressions?"
    r"|br(eaks?|oken)|incorrect\w*|wrong\w*|unsafe|insecure|fail\w*|miss(es|ing)|delete[sd]|never|zero"
    r"|faults?|flaws?|problems?|issues?|concerns?|reject\w*|overflow\w*|deadlock\w*|unchecked|but|however)\b",
    re.IGNORECASE,
)
_ABSENCE = re.compile(
    r"(\b(no|nothing|none|without|neither|free of)\b|(\bnot|n't) (find|see|spot|notice|introduce)\b)"
    r"((?!\b(but|however|except|so|which|because)\b)[^.;:!?\n]){0,120}",
    re.IGNORECASE,
)
"""A clause such as `no blocker or major faults`."""
_CODE = re.compile(r"`[^`\n]+`|\w\(|\w_\w|[a-z]\.[a-z]|[a-z][A-Z]|\b[Ll]ines? \d|[^\W\x00-\x7f]")
"""A name from the code, a line number, or a letter of a language whose words are not listed here."""
_LONGEST_REMARK = 200

_SERIOUS_RATING = re.compile(
    r"""(?<!\\)["'](?:severity|priority|level)["']\s*:\s*"""
    r"""(?!["']?(?:minor|low|nit|info|trivial|none|null))["'\w]{2}""",
    re.IGNORECASE,
)
_DECISION = re.compile(r"""["'](?:verdict|decision)["']\s*:\s*["']([^"']*)["']""", re.IGNORECASE)
_FILLED_LIST = re.compile(
    r"""["'](?!parked|suggestions)\w+["']\s*:\s*\[\s*[^\]\s]|["']point["']\s*:\s*["']\w"""
)


def without_reasoning(reply: str) -> str:
    """The reply without the reasoning that it starts with. Reasoning that never ends leaves nothing."""
    text = reply.strip().removeprefix("\ufeff").strip()
    for start, end in _REASONING:
        if opened := start.match(text):
            closed = end.search(text, opened.end())
            rest = text[closed.end() :].strip() if closed else ""
            return "" if start.match(rest) and not end.search(rest) else rest
    unopened = None if text.startswith(("{", "```")) else _UNOPENED_END.search(text)
    return text[unopened.end() :].strip() if unopened else text


def is_courtesy(text: str) -> bool:
    """Whether the text has only sentences such as `Here is my review:` and `Hope that helps.`"""
    clauses = (clause.strip(" *#-") for clause in re.split(r"[.,:!\n]| and ", text))
    return all(_COURTESY.fullmatch(clause) for clause in clauses if clause)


def raises_alarm(text: str) -> bool:
    """Whether the text says outright that something must be fixed."""
    return bool(_ALARM.search(_ABSENCE.sub(" ", text)))


def may_report_fault(text: str) -> bool:
    """Whether prose could be about a fault. Only a short remark that names no fault and no code is not."""
    rest = _ABSENCE.sub(" ", text)
    return len(text) > _LONGEST_REMARK or any(sign.search(rest) for sign in (_ALARM, _FAULT, _CODE))


def count_serious_ratings(text: str) -> int:
    """How many times broken JSON gives a severity, by any usual name, that is not a low one."""
    return len(_SERIOUS_RATING.findall(text))


def may_object(text: str, approval: str) -> bool:
    """Whether an unusable reply could hold an objection. `approval` matches a verdict that approves."""
    if _FILLED_LIST.search(text) or raises_alarm(text):
        return True
    if decided := _DECISION.findall(text):
        return not all(re.fullmatch(approval, word, re.IGNORECASE) for word in decided)
    return may_report_fault(text.replace("```", " "))
