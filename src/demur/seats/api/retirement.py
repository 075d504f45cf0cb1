"""Which models their providers no longer serve, according to pydantic-ai's list."""

from datetime import date

from demur.seats.api.providers import USUAL_MODELS

_TABLES = {
    "anthropic": "ANTHROPIC", "claude": "ANTHROPIC", "openai": "OPENAI", "codex": "OPENAI",
    "google": "GEMINI_API", "gemini": "GEMINI_API", "vertex": "GOOGLE_CLOUD",
}  # fmt: skip
_MAKERS = {"claude": "anthropic", "codex": "openai", "gemini": "google", "vertex": "google"}


def explain_retirement(seat_model: str) -> str | None:
    """Say when a model such as `openai:MODEL` was retired, and what to use. None if it is still served."""
    kind, _, model = (part.strip() for part in seat_model.lower().partition(":"))
    prefix = f"{kind}:"
    if kind == "opencode":
        kind, _, model = model.partition("/")
        prefix += f"{kind}/"
    if kind not in _TABLES or not model:
        return None
    from pydantic_ai.providers import _model_deprecations

    found = getattr(_model_deprecations, f"{_TABLES[kind]}_MODEL_DEPRECATIONS", {}).get(model)
    if not (found and found.retirement_date and found.retirement_date <= date.today()):
        return None
    if found.rerouted_to:
        # The provider answers with another model, so a review still works.
        return None
    current = prefix + USUAL_MODELS[_MAKERS.get(kind, kind)][0]
    return f"{model} was retired on {found.retirement_date}. Use a current model, such as {current}."
