"""The JSON schema that a seat is sent, in the strict subset that every provider takes."""

from collections.abc import Mapping, Sequence
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

from demur.model import Frozen

Schema = dict[str, Any]
Choices = Mapping[str, Sequence[str]]

_PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}


def schema_for(reply: type[Frozen], choices: Choices) -> Schema:
    """`choices` holds, by a field's name, the only texts that may stand there."""
    fields = {
        name: _schema(field.annotation, field.description, choices, choices.get(name))
        for name, field in reply.model_fields.items()
    }
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def _schema(kind: Any, description: str | None, choices: Choices, allowed: Sequence[str] | None) -> Schema:
    origin, inside = get_origin(kind), get_args(kind)
    said = {"description": description} if description else {}
    if origin is Annotated:
        return _schema(inside[0], description, choices, allowed)
    if origin in (tuple, list):
        return {"type": "array", **said, "items": _schema(inside[0], None, choices, allowed)}
    if origin is Literal:
        return {"type": _PLAIN[type(inside[0])], "enum": list(allowed or inside), **said}
    if NoneType in inside:
        if allowed is not None and not allowed:
            return said | {"type": "null"}
        return said | {"anyOf": [_schema(option, None, choices, allowed) for option in inside]}
    if issubclass(kind, Frozen):
        return schema_for(kind, choices)
    return {"type": _PLAIN[kind], **said} | ({"enum": list(allowed)} if allowed and kind is str else {})
