"""Small classes of values, made cheaply. Triage has hundreds, and each run defines them anew."""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def value_class(cls: type[T]) -> type[T]:
    """Like `dataclass(frozen=True)`, but compiles one method of six, and at first use. Only mypy keeps it frozen."""
    cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` works one out from the signature
    made: Any = dataclass(init=False, repr=False, eq=False)(cls)

    def make_the_first(self: T, *values: object, **named: object) -> None:
        heir: Any = dataclass(repr=False, eq=False)(type(cls.__name__, (cls,), {"__doc__": cls.__doc__}))
        made.__init__ = heir.__init__
        heir.__init__(self, *values, **named)

    made.__init__ = make_the_first
    values_of = attrgetter("__class__", *(member.name for member in fields(made) if member.compare))
    made.__eq__ = lambda self, other: type(other) is type(self) and values_of(self) == values_of(other)
    made.__hash__ = lambda self: hash(values_of(self))
    made.__repr__ = _spelt_out
    return cls


def _spelt_out(value: Any) -> str:
    members = ", ".join(f"{member.name}={getattr(value, member.name)!r}" for member in fields(value) if member.repr)
    return f"{type(value).__name__}({members})"
