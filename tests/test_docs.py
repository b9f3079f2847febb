"""The docs name everything that the product has, and their examples work."""

import re
import shlex
import shutil
from dataclasses import fields
from pathlib import Path
from textwrap import dedent
from typing import get_args

import pytest
from typer.main import get_command

from inview import ingest, models
from inview.ingest.loading.formats import READERS
from inview.models.analyses.recovery.checks import DIAGNOSES
from inview.models.facts.taxonomy import SOURCES, Kind
from inview.models.rules.policy import Action, load_policy
from inview.models.rules.registry import RULES
from inview.sample_traces import sample_paths
from inview.viewer.cli.app import app
from inview.viewer.report.tables import TABLES

from logs import analysed, conversation, write

ROOT = Path(__file__).parent.parent
COMMANDS = get_command(app).commands
OPTIONS = {
    name for command in COMMANDS.values() for option in command.params for name in option.opts if name[:2] == "--"
}


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def examples(name, language):
    return [dedent(text) for text in re.findall(rf"```{language}\n(.*?) *```", page(name), re.DOTALL)]


def example(name, language):
    return examples(name, language)[0]


def commands(name):
    return [shlex.split(line, comments=True)[1:] for text in examples(name, "sh") for line in text.splitlines()]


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
        ("reports", [", ".join(f"`{column}`" for column in list(t.kinds)[1:]) for t in TABLES.values()]),
        ("ci", [f"`{f.name}`" for kind in (models.Result, models.StepTokens, models.Finding) for f in fields(kind)]),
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


def test_the_limits_example_loads(tmp_path):
    (tmp_path / "policy").write_text(examples("policy", "toml")[1])
    policy = load_policy(tmp_path / "policy")
    assert (policy.limits.share["files"], policy.severity_of("trust.posing")) == (0.6, "off")


def test_the_report_examples_write_their_files(inview, tmp_path):
    shutil.copy(sample_paths()[-1], tmp_path / "run.jsonl")
    assert {inview(*command).status for command in commands("reports")} == {0}
    assert {path.suffix for path in tmp_path.iterdir()} >= {".html", ".md", ".csv", ".parquet"}


@pytest.fixture
def runs(tmp_path):
    (tmp_path / "inview.toml").write_text(example("ci", "toml"))
    return write(tmp_path / "runs/clean", conversation()).parent


def test_the_ci_recipe_passes_what_is_known_and_fails_what_is_new(inview, runs, tmp_path):
    shutil.copy(sample_paths()[-1], runs)
    record, gate, report = commands("ci")
    assert [inview(*command).status for command in (["audit", runs], record, gate, report)] == [1, 0, 0, 0]
    assert "limit.peak" in (tmp_path / "inview-baseline.json").read_text()
    assert {path.suffix for path in (tmp_path / "out").iterdir()} == {".xml", ".sarif", ".html"}
    shutil.copy(sample_paths()[-2], runs)
    assert inview(*gate).status == 1


def test_the_python_examples_run(runs, capsys):
    test, notebook = examples("ci", "python")
    exec(test, names := {})
    names["test_the_agent_reads_what_it_describes"]()
    shutil.copy(sample_paths()[-1], runs / "clean")
    with pytest.raises(AssertionError):
        names["test_the_agent_reads_what_it_describes"]()
    exec(notebook, {})
    assert "claim.unread clean 73" in capsys.readouterr().out


def test_the_preflight_example_runs():
    exec(example("budget-and-cost", "python"), names := {})
    assert names["check"].cuts


def test_links_lead_to_files():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [
        (path, link) for path in pages for link in re.findall(r"\]\(([^)#]+)[^)]*\)", path.read_text(encoding="utf-8"))
    ]
    assert [link for path, link in links if not (path.parent / link).exists()] == []
