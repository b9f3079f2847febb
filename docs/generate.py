"""Rewrites the parts of the manual that come from the code. `make docs` runs it.

Such a part stands in a page between `<!-- generated:NAME -->` and `<!-- end -->`, and `PARTS` says what writes it.
"""

import inspect
import re
from collections.abc import Iterable
from dataclasses import fields
from enum import EnumType
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel
from typer.main import get_command

from inview import models
from inview.ingest.store.views import views
from inview.models.facts.taxonomy import Kind
from inview.models.rules.policy import Policy
from inview.models.rules.registry import RULES
from inview.viewer.cli.app import app
from inview.viewer.report.tables import TABLES

PART = re.compile(r"<!-- generated:(\w+) -->\n.*?<!-- end -->", re.DOTALL)
# The page names these once, above the commands.
SHARED_OPTIONS = {"--store", "--policy", "--json", "--no-mask", "--window", "--output-reserve"}


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _value(option: Any) -> str:
    """What stands for an option's value: its choices, or a word such as FILE."""
    annotation = option.type_descriptor.annotation
    if isinstance(annotation, EnumType):
        return "|".join(choice.value for choice in annotation)
    if option.metavar:
        return option.metavar
    return "FILE" if annotation is Path else option.name.upper()


def _usage(parameter: Any) -> str:
    """One argument or option, as a command's synopsis shows it."""
    if parameter.param_type_name == "argument":
        return parameter.metavar
    usage = "/".join(parameter.opts)
    if not parameter.is_flag:
        usage += f" {_value(parameter)}"
    return usage if parameter.required else f"[{usage}]"


def commands() -> list[str]:
    lines = []
    for name, command in get_command(app).commands.items():
        usage = [_usage(parameter) for parameter in command.params if SHARED_OPTIONS.isdisjoint(parameter.opts)]
        summary = command.help.splitlines()[0]
        lines.append(f"- `{' '.join(['inview', name, *usage])}`: {summary}")
    return lines


def _public_names(kind: Any) -> list[str]:
    """A dataclass's fields, properties and methods, the last with their parameters."""
    names = [field.name for field in fields(kind)]
    for name, member in vars(kind).items():
        if isinstance(member, property | cached_property):
            names.append(name)
        elif inspect.isfunction(member):
            parameters = list(inspect.signature(member).parameters)[1:]
            names.append(f"{name}({', '.join(parameters)})")
    return [name for name in names if not name.startswith("_")]


def results() -> list[str]:
    lines = [f"- `Result`: {_names(_public_names(models.Result))}"]
    # Of these, only the fields are supported.
    for kind in (models.StepTokens, models.Finding):
        lines.append(f"- `{kind.__name__}`: {_names(field.name for field in fields(kind))}")
    return lines


def rules() -> list[str]:
    return [f"- `{name}` ({rule.severity}): {rule.meaning}" for name, rule in RULES.items()]


def block_kinds() -> list[str]:
    return [_names(get_args(Kind))]


def export_tables() -> list[str]:
    return [f"- `{name}`: {_names(list(table.kinds)[1:])}" for name, table in TABLES.items()]


def store_views() -> list[str]:
    lines = []
    for name, view in views().items():
        lines += ["", f"### `{name}`", "", view.meaning, ""]
        lines += [f"- `{column}`: {meaning}" for column, meaning in view.columns.items() if column != "trace_id"]
    return lines


def _tables_in(annotation: Any) -> list[type[BaseModel]]:
    """The models in a type such as `Limits` or `tuple[Rule, ...]`."""
    candidates = (annotation, *get_args(annotation))
    return [one for one in candidates if isinstance(one, type) and issubclass(one, BaseModel)]


def policy_keys() -> list[str]:
    lines = []
    for name, field in Policy.model_fields.items():
        for table in _tables_in(field.annotation):
            lines.append(f"- `{name}`: {_names(table.model_fields)}")
    return lines


PARTS = {
    "commands": commands,
    "kinds": block_kinds,
    "policy": policy_keys,
    "results": results,
    "rules": rules,
    "tables": export_tables,
    "views": store_views,
}


def regenerated(page: str) -> str:
    """A page's text, with each generated part written afresh."""

    def write_part(match: re.Match[str]) -> str:
        body = "\n".join(PARTS[match[1]]()).strip()
        return f"<!-- generated:{match[1]} -->\n\n{body}\n\n<!-- end -->"

    return PART.sub(write_part, page)


def main() -> None:
    for path in Path(__file__).parent.glob("*.md"):
        path.write_text(regenerated(path.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    main()
