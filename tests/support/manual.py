"""The README and the pages under docs/, as the tests read them."""

import re
import runpy
import shlex
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
DOCS = TOP / "docs"
PAGES = [TOP / "README.md", TOP / "benchmarks" / "README.md", *sorted(DOCS.glob("*.md"))]
REFERENCE = runpy.run_path(str(TOP / "scripts" / "document_commands.py"))
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(text, language):
    return [body for named, body in FENCE.findall(text) if named == language]


def headings(text):
    """Where each heading starts, by the anchor that GitHub gives it."""
    prose, found = FENCE.sub(lambda block: " " * len(block[0]), text), {}
    for heading in re.finditer(r"^#+ (.+)$", prose, re.MULTILINE):
        found.setdefault(re.sub(r"[^\w -]", "", heading[1].lower()).replace(" ", "-"), heading.start())
    return found


def example(place, language="sh"):
    """The first such block at a place like `review.md#rubrics`."""
    name, _, anchor = place.partition("#")
    text = read(DOCS / name)
    return blocks(text[headings(text)[anchor] if anchor else 0 :], language)[0]


def commands(script):
    """The arguments of each `demur` in a shell script, wherever in its line it starts."""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        simple = [[]]
        for word in lexer:
            if word == "--" or (word and not word.strip("();<>|&")):
                simple.append([])
            else:
                simple[-1].append(word)
        yield from (words[1:] for words in simple if words and re.fullmatch(r"(/.*/)?demur", words[0]))
