"""The help of a command that has too many options for one list."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

WIDEST_NAME = 20
"""Characters. A longer option has its description on the next line."""


class SectionedCommand(click.Command):
    """A command whose help lists its options under headings. Those that no section names come last."""

    def __init__(self, *arguments: Any, sections: Mapping[str, Sequence[str]], **keywords: Any) -> None:
        """`sections` has the flags under each heading, in the order in which they are shown."""
        super().__init__(*arguments, **keywords)
        self.sections = sections

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = {
            max(option.opts, key=len): (record[0].ljust(WIDEST_NAME), record[1])
            for option in self.get_params(ctx)
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx))
        }
        sections = {
            title: [rows.pop(flag) for flag in flags if flag in rows]
            for title, flags in self.sections.items()
        }
        for title, listed in {**sections, "Other options": list(rows.values())}.items():
            with formatter.section(title):
                formatter.write_dl(listed, col_max=WIDEST_NAME)
