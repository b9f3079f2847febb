"""The docs name everything that the product has, and their examples work."""

import re
from pathlib import Path
from typing import get_args

import pytest
from typer.main import get_command

from inview import ingest, models
from inview.ingest.readers import READERS
from inview.models.findings import RULES
from inview.models.policy import Action, load_policy
from inview.models.recovery.checks import DIAGNOSES
from inview.models.taxonomy import SOURCES, Kind
from inview.viewer.cli import app

from logs import analysed

ROOT = Path(__file__).parent.parent
COMMANDS = get_command(app).commands
OPTIONS = {
    name for command in COMMANDS.values() for option in command.params for name in option.opts if name[:2] == "--"
}


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def example(name, language):
    return re.search(rf"```{language}\n(.*?)```", page(name), re.DOTALL)[1]


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("commands", [*(f"`inview {command}" for command in COMMANDS), *OPTIONS, *ingest.__all__, *models.__all__]),
        ("findings", [f"| `{name}` | {rule.severity} |" for name, rule in RULES.items()]),
        ("formats", [f"| `{reader.name}` |" for reader in READERS]),
        ("concepts", SOURCES),
        ("native-format", [f"`{kind}`" for kind in get_args(Kind)]),
        ("policy", [f"`{action}`" for action in get_args(Action)]),
        ("recovery", DIAGNOSES),
    ],
)
def test_everything_is_documented(name, wanted):
    assert [one for one in wanted if one not in page(name)] == []


def test_the_native_example_reads_cleanly(tmp_path):
    (tmp_path / "log").write_text(example("native-format", "jsonl"))
    analysis = analysed(tmp_path / "log")
    assert (analysis.trace.warnings, analysis.findings) == ((), [])
    assert (analysis.judgements[0].verdict, analysis.recoveries[0].outcome.endpoint) == ("supported", "admitted")


def test_the_policy_example_loads(tmp_path):
    (tmp_path / "policy").write_text(example("policy", "toml"))
    assert load_policy(tmp_path / "policy").rules[0].id == "crm"


def test_the_preflight_example_runs():
    exec(example("budget-and-cost", "python"), names := {})
    assert names["check"].cuts


def test_links_lead_to_files():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [
        (path, link) for path in pages for link in re.findall(r"\]\(([^)#]+)[^)]*\)", path.read_text(encoding="utf-8"))
    ]
    assert [link for path, link in links if not (path.parent / link).exists()] == []
