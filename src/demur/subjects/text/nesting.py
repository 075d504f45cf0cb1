"""How deep data may nest: in a reply, a config file or a record's entry.

Python's own limit differs by version and by how deep the caller already is, so nothing relies on it alone.
"""

MAX_NESTING = 100


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        children: list[object] = []
        for item in level:
            if isinstance(item, dict):
                children += item.values()
            elif isinstance(item, list):
                children += item
        if not children:
            return False
        level = children
    return True
