"""The keywords that editors and type checkers see are those that the functions take."""

import os
from collections.abc import Sequence
from types import NoneType, UnionType
from typing import Annotated, Union, get_args, get_origin, get_type_hints

import pytest

import demur
from demur.features.fix.api import FixOptions
from demur.features.review.api import estimate_review
from demur.features.review.options import ReviewOptions
from demur.features.triage.api import TriageOptions

CONVERTED = {os.PathLike[str]: str}
"""What a caller may give, and what the options hold in its place."""


def members(hint):
    if get_origin(hint) is Annotated:
        return members(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        found = set().union(*map(members, get_args(hint)))
        # None is taken for an empty list.
        return found - {NoneType} if Sequence[str] in found else found
    return {CONVERTED.get(hint, hint)}


@pytest.mark.parametrize(
    ("functions", "model", "refused"),
    [
        ([demur.review, demur.review_async, estimate_review], ReviewOptions, []),
        ([demur.fix, demur.fix_async], FixOptions, []),
        ([demur.triage, demur.triage_async], TriageOptions, ["rounds", "checks", "prove"]),
    ],
)
def test_the_declared_keywords_have_the_names_and_types_of_the_options(functions, model, refused):
    taken = {
        name: members(field.annotation)
        for name, field in model.model_fields.items()
        if name not in ("paths", *refused)
    }
    for function in functions:
        (keywords,) = get_args(get_type_hints(function)["keywords"])
        assert {name: members(hint) for name, hint in get_type_hints(keywords).items()} == taken
        assert not keywords.__required_keys__
    for name in refused:
        with pytest.raises(TypeError, match=name):
            functions[0](**{name: 1})
