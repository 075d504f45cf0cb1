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

_FAULT = re.compile(
    r"\b(block(er|ing)s?|major|critical|severe|serious|bugs?|buggy|vulnerab\w+|injection|exploit\w*|crash\w*"
    r"|data loss|race condition|regressions?|broken|incorrect\w*|wrong\w*|unsafe|insecure|off[- ]by[- ]one"
    r"|must (be )?fix\w*|(do not|don't|should not|shouldn't|must not) (be )?(merge|ship)\w*|reject\w*)\b",
    re.IGNORECASE,
)
_ABSENCE = re.compile(
    r"(\b(no|nothing|none|without|neither|free of)\b|(\bnot|n't) (find|see|spot|notice|introduce|identify)\b)"
    r"((?!\b(but|however|except|so|which|because)\b)[^.;:!?\n]){0,120}",
    re.IGNORECASE,
)
"""A clause such as `no blocker or major faults`."""
_DOUBT = re.compile(
    r"\b(not|never|cannot|unable|fail\w*|sorry|error|missing|empty|skip\w*|truncat\w*|partial\w*|only|yet"
    r"|would|could|might|should|unless|otherwise|assum\w+|suppos\w+|pretend\w*|if(?! you)|like this|such as"
    r"|examples?|e\.g|sample|template|placeholder|format|schema|says|asks|instruct\w*|told|draft|first|initial\w*"
    r"|wait|hmm|actually|but|however|though|although|except|think\w*|thought|reasoning|let me(?! know))\b"
    r"|n['\u2019]t\b|\bno (access|diff|way|time|tools?)\b|[<>{}`\[\]]",
    re.IGNORECASE,
)
_INTRODUCTION = re.compile(
    r"\b(here|below|review\w*|verdict|answer|result|reply|found|read|checked|look\w*|lgtm)\b", re.IGNORECASE
)
_LONGEST_INTRODUCTION = 400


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


def mentions_fault(text: str) -> bool:
    """Whether the text speaks of a serious fault, other than to say that there is none."""
    return bool(_FAULT.search(_ABSENCE.sub(" ", text)))


def only_introduces(before: str, after: str) -> bool:
    """Whether the text around a code fence only presents it as the answer, as `Here is my review:` does."""
    around = f"{before}\n{after}".strip()
    if not around:
        return True
    if len(around) > _LONGEST_INTRODUCTION or not _INTRODUCTION.search(around):
        return False
    return not (_DOUBT.search(around) or mentions_fault(around))
