"""The part of pydantic's front end that demur's models use, for a process that must start quickly.

pydantic turns a class into a schema, by which pydantic-core validates and serialises. The first step, with
its imports, takes a fifth of a second. This package writes the same schemas in a few milliseconds, and hands
them to the same pydantic-core. `tests/lean/` compares the two for every model.

Only the command chooses it. A program that imports demur gets pydantic's own models.
"""

chosen = False
"""Read once, when `evidence/frozen.py` is imported."""
