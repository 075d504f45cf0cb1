"""Renders an outcome, a transcript or a dry run's estimate, each as its command does."""

from demur.cases.render import render as render_case
from demur.features.review.protocol.plan import Estimate
from demur.features.review.report import estimate
from demur.reports.render import render_blocks, render_json


def render(value, form, **options):
    if not isinstance(value, Estimate):
        return render_case(value, form, **options)
    if form == "json":
        return render_json(value.model_dump(mode="json"))
    return render_blocks(estimate(value), form, options.get("width", 100), options.get("color", False))
