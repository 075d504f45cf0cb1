"""The schema that a seat is sent, and the typed reply that is read from its answer.

Wrapping and slips of form are forgiven. Anything that might have lost content is not: a reply that was
cut short never reads as one with nothing to say. Findings are taken from wherever they stand, but an approval
must be the whole answer, since one among other text may be a draft or an example.

A problem never quotes the reply, which may be sealed.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress
from itertools import accumulate
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

import json_repair
from pydantic import ValidationError

from demur.cases.prose import is_courtesy, without_reasoning
from demur.cases.protocol import JUST_SAID, Decision, ReplyT
from demur.model import Frozen
from demur.seats.seat import Answer
from demur.subjects.text.masking.api import mask
from demur.subjects.text.nesting import MAX_NESTING, is_too_deep
from demur.text import listed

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


_FENCED = re.compile(
    r"(?P<before>[^`~]*)(?P<fence>`{3,}+|~{3,}+)(json\w?)?\s*(?P<body>\{.*\})\s*(?P=fence)(?P<after>[^`]*)",
    re.IGNORECASE | re.DOTALL,
)
_OBJECT_START = re.compile(r'\{\s*"(\w*)')
_STRING = re.compile(r"""[:,\[{]\s*+(["'])(?:\\.|(?!\1)[^\\])*+(\1?)""", re.DOTALL)
_MOST_OBJECTS = 200
_LONGEST_MENDED = 100_000
_TOO_DEEP = f"its JSON is nested too deeply, over {MAX_NESTING} levels"


class UnusableError(Exception):
    """Why a reply cannot be used, in words that suit both its seat and the user."""


def understand(answer: Answer, reply: type[ReplyT], schema: Schema) -> ReplyT:
    if answer.cut_off:
        raise UnusableError("it was cut off at the token limit")
    if answer.off_schema:
        raise UnusableError("it did not fit the schema")
    text = without_reasoning(answer.text)
    if not text:
        raise UnusableError("it held only reasoning" if answer.text.strip() else "it was empty")
    whole = _objects(text, schema["properties"].keys())
    found = whole or list(_mended(text))
    if any(map(is_too_deep, found)):
        raise UnusableError(_TOO_DEEP)
    try:
        replies = [reply.model_validate(_tidied(candidate, schema), context=JUST_SAID) for candidate in found]
    except ValidationError as error:
        raise UnusableError(_described(error)) from None
    if not replies:
        raise UnusableError("it holds no complete JSON object with the fields that were asked for")
    if any(reply != replies[0] for reply in replies):
        raise UnusableError("it holds several different answers")
    first = replies[0]
    if isinstance(first, Decision) and first.approves:
        _check_approval(text, found, schema)
        if not whole and first.omits_objection(text):
            raise UnusableError("part of its JSON is broken")
    return first


def _check_approval(text: str, found: Sequence[dict[str, Any]], schema: Schema) -> None:
    """Raises unless the approval is one object, alone or in the only code fence, with no field of its own."""
    fenced = None if text.startswith("{") else _FENCED.fullmatch(text)
    body = fenced["body"] if fenced else text
    framed = not fenced or is_courtesy(f"{fenced['before']}\n{fenced['after']}")
    if len(found) > 1 or not (framed and _is_one_object(body)):
        raise UnusableError("other text stands around its JSON object, so that may be a draft or an example")
    if any(value for key, value in found[0].items() if key.lower() not in schema["properties"]):
        raise UnusableError(f"it has fields other than {listed(list(schema['properties']))}")


def _is_one_object(text: str) -> bool:
    try:
        return text.startswith("{") and _DECODER.raw_decode(text)[1] == len(text)
    except json.JSONDecodeError:
        # It was mended. Nothing may follow the brace that closes the first.
        depths = list(accumulate({"{": 1, "}": -1}.get(character, 0) for character in text))
        return depths[-1] == 0 and min(depths[:-1]) > 0


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON lets the last of two values for a key replace the first, which could hide a finding."""
    first: dict[str, Any] = {}
    if any(first.setdefault(key.lower(), value) != value for key, value in pairs):
        raise UnusableError("its JSON gives one field two different values")
    return dict(pairs)


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeated_keys)


def without_secrets(answer: Answer, reply: Frozen) -> Answer:
    """The user's own reply, masked as their files are. Field by field, since escapes hide a secret."""
    said = reply.model_dump(mode="json", exclude_unset=True)
    safe = {name: mask(item)[0] if isinstance(item, str) else item for name, item in said.items()}
    return answer if safe == said else answer.model_copy(update={"text": json.dumps(safe)})


def readable(text: str) -> str:
    """The text without lone surrogates, which no file or terminal takes."""
    return text.encode(errors="replace").decode()


def _objects(text: str, fields: Set[str]) -> list[dict[str, Any]]:
    """The outermost JSON objects in the text that have any of these fields."""
    found, end, broken = [], 0, False
    for count, start in enumerate(start for start in _OBJECT_START.finditer(text) if start.start() >= end):
        try:
            value, end = _DECODER.raw_decode(text, start.start())
            found += [value] if value.keys() & fields else []
        except json.JSONDecodeError as error:
            end = error.pos
            broken = broken or start[1] in fields or end >= len(text) - 1 or "Unterminated" in error.msg
        except RecursionError:
            raise UnusableError(_TOO_DEEP) from None
        except ValueError:
            raise UnusableError("its JSON holds an endless number") from None
        if count > _MOST_OBJECTS:
            raise UnusableError("it holds many JSON objects where one was asked for")
    # A whole object beside a broken one may be an example, or a quote from the subject.
    if found and broken:
        raise UnusableError("part of its JSON is broken")
    return found


def _mended(text: str) -> Iterator[dict[str, Any]]:
    """The text with its commas and quotation marks mended, provided that it needed no closing."""
    body = text[max(text.find("{"), 0) : text.rfind("}") + 1]
    is_last = "{" not in text[text.rfind("}") :]
    if body and len(text) <= _LONGEST_MENDED and is_last and _is_shallow(body) and not _stops_in_text(body):
        with suppress(RecursionError, ValueError):
            value = json_repair.loads(body)
            if isinstance(value, dict) and _closers(body) == _closers(json.dumps(value)):
                yield value


def _is_shallow(text: str) -> bool:
    """Mending reads the rest of the text again for each bracket that is open."""
    depths = accumulate(1 if bracket in "{[(" else -1 for bracket in re.findall(r"[{}\[\]()]", text))
    return max(depths, default=0) <= MAX_NESTING


def _stops_in_text(text: str) -> bool:
    """Quoted code may end in the very brackets that would close the reply."""
    return not all(string[2] for string in _STRING.finditer(text))


def _closers(text: str) -> str:
    return re.sub(r"[\s,]", "", text[len(text.rstrip("]}, \t\r\n")) :])


def _tidied(value: Any, schema: Schema) -> Any:
    """The value with its enums spelt as in the schema, and with no number that is not one."""
    if "anyOf" in schema or schema.get("type") == "null":
        return _nullable(value, schema.get("anyOf", [schema])[0])
    if isinstance(value, dict) and "properties" in schema:
        fields = schema["properties"]
        return {key.lower(): _tidied(item, fields.get(key.lower(), {})) for key, item in value.items()}
    if isinstance(value, list) and "items" in schema:
        if schema["items"].get("type") == "integer":
            return [number for number in map(_number, value) if number is not None]
        return [_tidied(item, schema["items"]) for item in value]
    if isinstance(value, str):
        spellings = {_bare(choice): choice for choice in schema.get("enum", ())}
        return value if value in spellings.values() else spellings.get(_bare(value), readable(value))
    return value


def _nullable(value: Any, schema: Schema) -> Any:
    if schema.get("type") == "integer":
        return _number(value)
    tidy = _tidied(value, schema) if schema.get("type") != "null" else value
    return None if "enum" in schema and tidy in ("", "null", "none") else tidy


def _number(value: Any) -> int | None:
    digits = re.search(r"\d{1,9}", str(value)) if isinstance(value, int | float | str) else None
    return int(digits[0]) if digits else None


def _bare(word: str) -> str:
    return re.sub(r"[\s_-]+", "_", word.strip().lower())


def _described(error: ValidationError) -> str:
    faults = []
    for detail in error.errors()[:5]:
        field, fault = ".".join(map(str, detail["loc"])), detail["msg"].removeprefix("Value error, ")
        faults.append(f"{field}: {fault}" if field else fault)
    return f"it does not fit the schema ({'; '.join(faults)})"
