"""The models that demur offers, and that its docs name, can still be called."""

import re
from pathlib import Path

from pydantic_ai.providers import _model_deprecations

from demur.seats.api.providers import USUAL_MODELS

ROOT = Path(__file__).resolve().parents[2]
OFFERED = {model for models in USUAL_MODELS.values() for model in models}


def test_no_offered_model_has_a_retirement_date():
    tables = [table for name, table in vars(_model_deprecations).items() if name.endswith("_DEPRECATIONS")]
    retiring = {model for table in tables for model in table}
    names = {model.rpartition("/")[2] for model in OFFERED}
    assert "claude-sonnet-4-5" in retiring
    assert retiring.isdisjoint(names | {name.replace(".", "-") for name in names})


def test_docs_and_examples_name_only_the_offered_models():
    files = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md"), *(ROOT / "examples").glob("*.*")]
    name = r"\b(?:gpt-|claude-(?:sonnet|opus|haiku)-|gemini-|deepseek-v)\d(?:[\w.-]*\w)?"
    named = {found for file in files for found in re.findall(name, file.read_text())}
    assert named
    assert named <= {model.rpartition("/")[2] for model in OFFERED}
