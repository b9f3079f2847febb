"""The manual names everything that the product has, is up to date, and has no broken link."""

import re
import runpy
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import get_args

import pytest
from typer.main import get_command

from inview import ingest, models
from inview.ingest.readers import built_in_readers
from inview.ingest.store.views import views
from inview.models.analyses.recovery.checks import DIAGNOSES
from inview.models.facts.taxonomy import SOURCES, Kind
from inview.models.results.comparison.measures import MEASURES
from inview.models.rules.policy import Action
from inview.models.rules.registry import RULES
from inview.viewer.cli.app import app
from inview.viewer.report.tables import TABLES

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
COMMANDS = get_command(app).commands
RESULT_FIELDS = [field.name for kind in (models.Result, models.StepTokens, models.Finding) for field in fields(kind)]


def page(name):
    return (DOCS / f"{name}.md").read_text(encoding="utf-8")


def quoted(names):
    return [f"`{name}`" for name in names]


def long_options():
    parameters = [parameter for command in COMMANDS.values() for parameter in command.params]
    return [name for parameter in parameters for name in parameter.opts if name.startswith("--")]


def prose(path):
    """A page without its fenced examples, in which # starts no heading."""
    return re.sub(r"```.*?```", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)


def links(path):
    return re.findall(r"\]\(([^)]+)\)", prose(path))


def anchors(path):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.+)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("commands", [f"`inview {command}" for command in COMMANDS]),
        ("commands", long_options()),
        ("commands", [*ingest.__all__, *models.__all__]),
        ("commands", quoted(name for name in RESULT_FIELDS if not name.startswith("_"))),
        ("commands", [f"`{name}" for name in vars(models.Result) if not name.startswith("_")]),
        ("compare", quoted(MEASURES)),
        ("concepts", SOURCES),
        ("formats", [f"| `{reader.name}` |" for reader in built_in_readers()]),
        ("native-format", quoted(get_args(Kind))),
        ("policy", [f"`{name}` ({rule.severity})" for name, rule in RULES.items()]),
        ("policy", quoted(get_args(Action))),
        ("recovery", DIAGNOSES),
        ("tables", [", ".join(quoted(list(table.kinds)[1:])) for table in TABLES.values()]),
    ],
)
def test_everything_is_documented(name, expected):
    text = " ".join(page(name).split())
    assert [one for one in expected if one not in text] == []


def test_every_view_and_column_is_documented():
    sections = dict(re.findall(r"^### `(\w+)`\n(.*?)(?=^#|\Z)", page("tables"), re.MULTILINE | re.DOTALL))
    listed = {name: dict(re.findall(r"^- `(\w+)`: (.+)$", text, re.MULTILINE)) for name, text in sections.items()}
    expected = {name: dict(view.columns) for name, view in views().items()}
    assert [name for name, columns in expected.items() if not columns.pop("trace_id", None)] == ["texts"]
    assert listed == expected


def test_the_generated_parts_are_up_to_date():
    regenerated = runpy.run_path(str(DOCS / "generate.py"))["regenerated"]
    for path in PAGES:
        text = path.read_text(encoding="utf-8")
        assert text == regenerated(text), f"{path.name} is stale: run make docs"


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_to_files_and_headings(path):
    for link in links(path):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        assert target.exists(), link
        if anchor:
            assert anchor in anchors(target), link


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert set(others) <= {ROOT / link for link in links(readme)}


def test_the_architecture_names_files_that_exist():
    paths = re.findall(r"`(\w+/[\w/.]*)`", page("architecture"))
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_architecture_shows_the_rooms_in_their_enforced_order():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    contracts = project["tool"]["importlinter"]["contracts"]
    rows = [contract["layers"] for contract in contracts if contract["name"].startswith("The rooms of")]
    drawn = re.findall(r"^\w+/ +(.+)", page("architecture"), re.MULTILINE)
    assert [[set(rooms.split(", ")) for rooms in row.split(" → ")] for row in drawn] == [
        [set(rooms.split(" | ")) for rooms in reversed(row)] for row in rows
    ]


def test_every_picture_is_shown():
    shown = {(path.parent / link).resolve() for path in PAGES for link in links(path)}
    assert {path.resolve() for path in (DOCS / "images").iterdir()} <= shown
