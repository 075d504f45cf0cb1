"""Which files and lines can hold a bug that a review should find: no tests, docs, comments or blanks."""

import re

_NOT_CODE = re.compile(
    r"(?:^|/)(?:(?:unit|e2e|integration)?[ _-]?tests?(?:[ _-]?(?:cases|data))?|__tests__|testing|specs?"
    r"|fixtures|docs?|documentation|man|examples?|vendor|third[_-]party|node_modules|typeshed|\.github"
    r"|\.circleci|\.?ci)/"
    r"|(?:^|/)(?:test_[^/]*|conftest\.py|go\.(?:mod|sum)|\.[^/]*)$"
    r"|(?:^|/)(?:readme|changelog|changes|news|license|copying|authors)$"
    r"|[._-](?:tests?|spec)\.\w+$|(?-i:[a-z]Tests?)\.\w+$|(?:-lock\.\w+|\.min\.\w+|\.pb\.go|_pb2\.py)$"
    r"|(?<!cmakelists)\.txt$|\.(?:md|mdx|markdown|rst|adoc|scd|[1-8]|po|pot|svg|lock|snap|test|bats)$",
    re.I,
)
_NO_STATEMENT = re.compile(r"[\s{}()\[\];,]*$|\s*(?://|/\*|\*/|\*(?:\s|$)|#(?:[\s#]|$)|--\s|<!--)")


def is_code_file(path: str) -> bool:
    return not _NOT_CODE.search(path)


def is_code_line(text: str) -> bool:
    return not _NO_STATEMENT.match(text)
