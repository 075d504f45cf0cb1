"""From a model's annotations to the schema that pydantic would give pydantic-core."""

from collections.abc import Iterable
from functools import cache
from inspect import signature
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from demur.lean.declaring import REQUIRED, Computed, Field, FieldInfo, Validator

Schema = dict[str, Any]

_PLAIN = {str: "str", int: "int", float: "float", bool: "bool", Any: "any"}
_RENAMED = {"extra": "extra_fields_behavior"}
_NOT_FOR_THE_CORE = ("frozen", "defer_build")


@cache
def model_schema(model: Any) -> Schema:
    body = {name: value for each in reversed(model.__mro__) for name, value in vars(each).items()}
    _refuse_pydantics(body.values())
    checks = [
        each._replace(function=each.function.__get__(None, model))
        for each in body.values()
        if isinstance(each, Validator)
    ]
    fields = {
        name: _field(info, [each for each in checks if name in each.fields])
        for name, info in model.model_fields.items()
    }
    computed = [_computed(name, each) for name, each in body.items() if isinstance(each, Computed)]
    inner = {"type": "model-fields", "fields": fields, "model_name": model.__name__}
    inner["computed_fields"] = computed
    inner = _marked(inner, [each for each in checks if not each.fields and each.mode == "before"])
    whole = {"type": "model", "cls": model, "schema": inner, "config": core_config(model)}
    return _marked(whole, [each for each in checks if not each.fields and each.mode == "after"])


def core_config(model: Any) -> Any:
    given = {key: value for each in reversed(model.__mro__) for key, value in _own_config(each).items()}
    kept = {_RENAMED.get(key, key): value for key, value in given.items() if key not in _NOT_FOR_THE_CORE}
    return kept | {"title": model.__name__}


def _own_config(model: type) -> Any:
    return vars(model).get("model_config", {})


def _field(info: FieldInfo, checks: list[Validator]) -> Schema:
    given = info.given
    schema = _marked(_schema(info.annotation), [given, *info.metadata, *checks])
    if given.default_factory:
        schema = {"type": "default", "schema": schema, "default_factory": given.default_factory}
    elif given.default is not REQUIRED:
        schema = {"type": "default", "schema": schema, "default": given.default}
    field = {"type": "model-field", "schema": schema}
    if given.alias:
        field |= {"validation_alias": given.alias, "serialization_alias": given.alias}
    if given.validation_alias:
        field["validation_alias"] = given.validation_alias.convert_to_aliases()
    return field | ({"serialization_exclude": True} if given.exclude else {})


def _computed(name: str, method: Computed) -> Schema:
    returned = _schema(get_type_hints(method.fget)["return"])
    return {"type": "computed-field", "property_name": name, "return_schema": returned}


def _schema(kind: Any) -> Schema:
    origin, inside = get_origin(kind), get_args(kind)
    if origin is None and kind in _PLAIN:
        return {"type": _PLAIN[kind]}
    if origin is Literal:
        return {"type": "literal", "expected": list(inside)}
    if origin is Annotated:
        return _marked(_schema(inside[0]), list(inside[1:]))
    if origin in (Union, UnionType) and inside[1:] == (NoneType,):
        return {"type": "nullable", "schema": _schema(inside[0])}
    if origin is tuple and inside[-1] is ...:
        return {"type": "tuple", "items_schema": [_schema(inside[0])], "variadic_item_index": 0}
    if origin is tuple:
        return {"type": "tuple", "items_schema": [_schema(each) for each in inside]}
    if origin is list:
        return {"type": "list", "items_schema": _schema(inside[0])}
    if origin is dict:
        return {"type": "dict", "keys_schema": _schema(inside[0]), "values_schema": _schema(inside[1])}
    if hasattr(kind, "model_fields"):
        return model_schema(kind)
    # Any other type, such as a path or a date, is rare enough to wait for pydantic.
    from pydantic import TypeAdapter

    return dict(TypeAdapter(kind).core_schema)


def _marked(schema: Schema, marks: list[Any]) -> Schema:
    _refuse_pydantics(marks)
    for mark in marks:
        if isinstance(mark, Validator):
            takes_info = len(signature(mark.function).parameters) > 1
            function = {"type": "with-info" if takes_info else "no-info", "function": mark.function}
            schema = {"type": f"function-{mark.mode}", "function": function, "schema": schema}
        elif isinstance(mark, Field) and mark.limits:
            nullable = schema["type"] == "nullable"
            schema = schema | ({"schema": schema["schema"] | mark.limits} if nullable else mark.limits)
    return schema


def _refuse_pydantics(declared: Iterable[object]) -> None:
    """They mean nothing here, and a rule would be lost without a word."""
    for each in declared:
        if type(each).__module__.startswith(("pydantic.", "annotated_types")):
            raise TypeError(f"demur.lean cannot read {each!r}. Use the names in demur.evidence.frozen.")
