"""Prints what pydantic-core is told of each model, as JSON. The argument `lean` chooses that base."""

import json
import pkgutil
import sys
from importlib import import_module

import demur
from demur import lean

# Names and notes that decide nothing, and flags that are off unless they are given.
NOTES = ("metadata", "ref")
OFF = ("custom_init", "root_model", "default_factory_takes_data")


def models(base):
    for each in base.__subclasses__():
        yield each
        yield from models(each)


def named(value):
    return f"{getattr(value, '__module__', '')}.{value.__qualname__}"


def plain(node, definitions):
    """With references written out, and classes and functions by name."""
    if isinstance(node, list | tuple):
        return [plain(each, definitions) for each in node]
    if not isinstance(node, dict):
        return named(node) if hasattr(node, "__qualname__") else repr(node)
    if node.get("type") == "definitions":
        return plain(node["schema"], definitions | {each["ref"]: each for each in node["definitions"]})
    if node.get("type") == "definition-ref":
        return plain(definitions[node["schema_ref"]], definitions)
    is_schema = isinstance(node.get("type"), str)
    kept = [key for key in node if not (is_schema and (key in NOTES or (key in OFF and not node[key])))]
    return {key: plain(node[key], definitions) for key in kept}


def described(model):
    from pydantic import TypeAdapter

    fields = {name: field.description for name, field in model.model_fields.items()}
    adapter = TypeAdapter(model)
    adapter.rebuild()
    return {"fields": list(fields.items()), "schema": plain(dict(adapter.core_schema), {})}


if __name__ == "__main__":
    lean.chosen = sys.argv[1] == "lean"
    from demur.evidence.frozen import Frozen

    for module in pkgutil.walk_packages(demur.__path__, "demur."):
        import_module(module.name)
    found = {named(model): described(model) for model in models(Frozen)}
    print(json.dumps({"base": named(Frozen.__base__), "models": found}))
