"""An immutable model with those methods of pydantic's that demur calls."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, Generic, NoReturn, Self, TypeVar

from pydantic_core import SchemaSerializer, SchemaValidator

from demur.lean.declaring import fields_of
from demur.lean.schemas import core_config, model_schema

T = TypeVar("T")


class _OfEachClass(Generic[T]):
    """Made when it is first used, and not inherited."""

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make = cache(make)

    def __get__(self, _: object, model: Any) -> T:
        return self._make(model)


class BaseModel:
    # pydantic-core fills these, and finds a value's serialiser by the name below.
    __slots__ = ("__dict__", "__pydantic_extra__", "__pydantic_fields_set__", "__pydantic_private__")
    __pydantic_serializer__ = _OfEachClass(lambda cls: SchemaSerializer(model_schema(cls), core_config(cls)))
    __pydantic_validator__ = _OfEachClass(lambda cls: SchemaValidator(model_schema(cls), core_config(cls)))

    model_fields = _OfEachClass(fields_of)

    def __init__(self, /, **values: Any) -> None:
        self.__pydantic_validator__.validate_python(values, self_instance=self)

    @classmethod
    def model_validate(cls, value: Any, **options: Any) -> Any:
        return cls.__pydantic_validator__.validate_python(value, **options)

    @classmethod
    def model_validate_json(cls, text: str | bytes, **options: Any) -> Any:
        return cls.__pydantic_validator__.validate_json(text, **options)

    def model_dump(self, **options: Any) -> Any:
        return self.__pydantic_serializer__.to_python(self, **options)

    def model_dump_json(self, **options: Any) -> str:
        return self.__pydantic_serializer__.to_json(self, **options).decode()

    def model_copy(self, *, update: Mapping[str, Any] | None = None) -> Self:
        update = update or {}
        return self._holding({**vars(self), **update}, {*self.model_fields_set, *update})

    @property
    def model_fields_set(self) -> Any:
        return object.__getattribute__(self, "__pydantic_fields_set__")

    @classmethod
    def _holding(cls, values: dict[str, Any], given: set[str]) -> Self:
        made = cls.__new__(cls)
        for slot, value in zip(BaseModel.__slots__, (values, None, given, None), strict=True):
            object.__setattr__(made, slot, value)
        return made

    @classmethod
    def __get_pydantic_core_schema__(cls: Any, *_: object) -> Any:
        """Lets pydantic, and a library that is built on it, hold one of these."""
        return model_schema(cls)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._holding, (dict(vars(self)), set(self.model_fields_set))

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return iter(vars(self).items())

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if type(self) is type(other) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self)})"

    def __setattr__(self, name: str, _: object) -> NoReturn:
        self.__delattr__(name)

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is frozen, so {name} cannot be changed")
