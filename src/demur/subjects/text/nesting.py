"""How deep data may nest: in a reply, a config file or a record's entry.

Python's own limit differs by version and by how deep the caller already is, so nothing relies on it alone.
"""

MAX_NESTING = 100


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        holders = (each for each in level if isinstance(each, dict | list))
        level = [inner for each in holders for inner in (each.values() if isinstance(each, dict) else each)]
        if not level:
            return False
    return True
