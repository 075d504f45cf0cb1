"""What a model's body may say, under pydantic's names. Nothing is worked out until the model is used."""

from collections.abc import Callable
from functools import cache
from inspect import get_annotations
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, get_args, get_origin

Function = Callable[..., Any]
Mode = Literal["before", "after"]

REQUIRED: Any = ...
LIMITS = ("ge", "gt", "le", "min_length", "max_length", "strict")

ConfigDict = dict


class Field:
    def __init__(
        self,
        default: Any = REQUIRED,
        *,
        default_factory: Function | None = None,
        description: str | None = None,
        alias: str | None = None,
        validation_alias: Any = None,
        exclude: bool = False,
        **limits: object,
    ) -> None:
        if unknown := limits.keys() - set(LIMITS):
            raise TypeError(f"demur.lean does not know Field({min(unknown)}=...). Add it there.")
        self.default, self.default_factory, self.description = default, default_factory, description
        self.alias, self.validation_alias, self.exclude = alias, validation_alias, exclude
        self.limits = limits


class FieldInfo(NamedTuple):
    annotation: Any
    metadata: tuple[Any, ...]
    """What `Annotated` adds to the type."""
    given: Field
    description: str | None


class Validator(NamedTuple):
    function: Any
    mode: Mode
    fields: tuple[str, ...] = ()
    """Of a method. With none, it checks the whole model."""


class Computed(property):
    pass


def BeforeValidator(function: Function) -> Validator:
    return Validator(function, "before")


def AfterValidator(function: Function) -> Validator:
    return Validator(function, "after")


def field_validator(*fields: str, mode: Mode = "after") -> Callable[[Any], Validator]:
    return lambda method: Validator(method, mode, fields)


def model_validator(*, mode: Mode) -> Callable[[Any], Validator]:
    return lambda method: Validator(method, mode)


def computed_field(method: property) -> Computed:
    return Computed(method.fget)


@cache
def fields_of(model: type) -> dict[str, FieldInfo]:
    """Those of its bases come first."""
    fields = {name: info for base in reversed(model.__bases__) for name, info in fields_of(base).items()}
    hints: dict[str, Any] = get_annotations(model)
    for name, hint in hints.items():
        if get_origin(hint) is not ClassVar:
            default = vars(model).get(name, REQUIRED)
            given = default if isinstance(default, Field) else Field(default)
            annotation, *metadata = get_args(hint) if get_origin(hint) is Annotated else (hint,)
            described = [each for each in (given, *metadata) if isinstance(each, Field) and each.description]
            description = described[0].description if described else None
            fields[name] = FieldInfo(annotation, tuple(metadata), given, description)
    return fields
