import copy
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import pydantic
import pytest
from support import models
from support.seats import CommandSeat, claim, every, finds, write_config

import demur
from demur.lean import declaring
from demur.lean.model import BaseModel


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, check=False)


def test_every_model_has_the_schema_that_pydantic_gives_it():
    runs = [python(models.__file__, base) for base in ("lean", "pydantic")]
    assert not any(run.returncode for run in runs), [run.stderr for run in runs]
    lean, full = (json.loads(run.stdout) for run in runs)
    assert (lean["base"], full["base"]) == ("demur.lean.model.BaseModel", "pydantic.main.BaseModel")
    assert "demur.protocols.review.outcome.Review" in full["models"]
    assert lean["models"].keys() == full["models"].keys()
    for name, described in full["models"].items():
        assert lean["models"][name] == described, name


class Lean(BaseModel):
    name: str
    sizes: tuple[int, ...] = ()
    notes: str | None = declaring.Field(None, max_length=3)


class Full(pydantic.BaseModel, frozen=True):
    name: str
    sizes: tuple[int, ...] = ()
    notes: str | None = pydantic.Field(None, max_length=3)


@pytest.mark.parametrize("model", [Lean, Full])
class TestEitherBase:
    def test_equal_values_are_one_key(self, model):
        same, other = model.model_validate_json('{"name": "a", "sizes": ["1"]}'), model(name="b")
        assert len({model(name="a", sizes=[1]), same, other}) == 2

    def test_a_subclass_has_its_own_fields_and_is_not_equal(self, model):
        assert model(name="a").sizes == ()

        class More(model):
            sizes: tuple[int, ...]

        assert More(name="a", sizes=()) != model(name="a")
        with pytest.raises(pydantic.ValidationError, match="sizes\n  Field required"):
            More(name="a")

    def test_a_copy_counts_its_update_as_given_and_leaves_the_original(self, model):
        first = model(name="a")
        second = first.model_copy(update={"notes": "x"})
        assert second.model_dump(exclude_unset=True) == {"name": "a", "notes": "x"}
        assert (first.notes, first.model_fields_set) == (None, {"name"})
        assert list(second) == [("name", "a"), ("sizes", ()), ("notes", "x")]
        assert repr(second) == f"{model.__name__}(name='a', sizes=(), notes='x')"

    def test_a_field_cannot_be_changed(self, model):
        with pytest.raises((AttributeError, pydantic.ValidationError), match="frozen"):
            del model(name="a").name
        with pytest.raises((AttributeError, pydantic.ValidationError), match="frozen"):
            model(name="a").name = "b"

    def test_a_value_survives_being_copied_or_pickled(self, model):
        value = model(name="a", sizes=(1,))
        for again in copy.deepcopy(value), pickle.loads(pickle.dumps(value)):
            assert (again, again.model_fields_set) == (value, {"name", "sizes"})

    def test_pydantic_can_hold_it(self, model):
        form = pydantic.TypeAdapter(list[model])
        assert form.validate_json(form.dump_json([model(name="a")])) == [model(name="a")]


def test_an_option_that_is_not_known_is_refused_and_not_passed_over():
    with pytest.raises(TypeError, match=r"Field\(pattern=\.\.\.\)"):
        declaring.Field(pattern="a")


@pytest.mark.parametrize(
    "body",
    [
        {"__annotations__": {"name": str}, "name": pydantic.Field("", max_length=1)},
        {"__annotations__": {"name": Annotated[str, pydantic.StringConstraints(max_length=1)]}},
        {"__annotations__": {"name": str}, "check": pydantic.field_validator("name")(lambda name: name)},
    ],
)
def test_a_rule_in_pydantics_own_terms_is_refused_and_not_passed_over(body):
    with pytest.raises(TypeError, match=r"Use the names in demur\.evidence\.frozen"):
        type("Mixed", (BaseModel,), body)(name="long")


def test_the_source_calls_no_method_that_only_pydantics_models_have():
    """The type checker sees pydantic's, and so cannot tell."""
    source = "\n".join(path.read_text() for path in Path(demur.__file__).parent.rglob("*.py"))
    called = set(re.findall(r"\.(model_\w+)", source)) & set(dir(pydantic.BaseModel))
    assert "model_dump" in called
    assert called <= set(dir(BaseModel))
    assert "deep=" not in source


def test_the_command_reviews_without_pydantic_and_the_library_reads_that_case_as_a_pydantic_model(repo):
    repo.commit({"pay.py": "fee = 1\n"})
    repo.write({"pay.py": "fee = 1 / 0\n"})
    script = {"review": finds(claim("fee = 1 / 0", "pay.py")), "cross": every("dispute", "fee = 1")}
    seats = {name: CommandSeat(repo.root.parent, name, script).settings for name in "ab"}
    config = write_config(repo.root.parent, seats)
    ran = python("-X", "importtime", "-m", "demur", "review", "--config", config, "--format", "json")
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert loaded & {"pydantic", "pydantic_core"} == {"pydantic_core"}
    Path("read.py").write_text(
        "import demur, pydantic\n"
        "outcome = demur.show()\n"
        "assert isinstance(outcome, pydantic.BaseModel)\n"
        "print(outcome.model_dump_json())\n"
    )
    assert json.loads(ran.stdout)["claims"]
    assert json.loads(python("read.py").stdout) == json.loads(ran.stdout)
