"""The examples in the manual's pages work."""

import json
import re
import shlex
import shutil
from pathlib import Path
from textwrap import dedent

import openai
import pytest

from inview.ingest import load
from inview.models.rules.policy import load_policy
from inview.sample_traces import sample_paths

from logs import analysed, conversation, write
from providers import KEY

DOCS = Path(__file__).parents[2] / "docs"


def examples(name, language):
    page = (DOCS / f"{name}.md").read_text(encoding="utf-8")
    return [dedent(text) for text in re.findall(rf"```{language}\n(.*?) *```", page, re.DOTALL)]


def example(name, language):
    return examples(name, language)[0]


def commands(name):
    """The arguments of each `inview` line in a page's shell examples."""
    lines = [line for text in examples(name, "sh") for line in text.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("inview ")]


def test_the_native_example_reads_cleanly(tmp_path):
    (tmp_path / "log").write_text(example("native-format", "jsonl"))
    analysis = analysed(tmp_path / "log")
    assert (analysis.trace.warnings, analysis.findings) == ((), [])
    assert (analysis.judgements[0].verdict, analysis.recoveries[0].outcome.endpoint) == ("supported", "admitted")


def test_the_policy_example_loads(tmp_path):
    (tmp_path / "policy").write_text(example("policy", "toml"))
    assert load_policy(tmp_path / "policy").rules[0].id == "crm"


def test_the_limits_example_loads(tmp_path):
    (tmp_path / "policy").write_text(example("ci", "toml"))
    policy = load_policy(tmp_path / "policy")
    assert (policy.limits.share["environment_feedback"], policy.severity_of("cost.working_set")) == (0.4, "off")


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


def test_the_python_example_runs(runs):
    names = {}
    exec(example("ci", "python"), names)
    names["test_the_agent_reads_what_it_describes"]()
    shutil.copy(sample_paths()[-1], runs / "clean")
    with pytest.raises(AssertionError):
        names["test_the_agent_reads_what_it_describes"]()


def test_the_preflight_example_runs():
    names = {}
    exec(example("budget-and-cost", "python"), names)
    assert names["check"].cuts


def test_the_recorder_page_runs(server, monkeypatch):
    real = openai.OpenAI
    monkeypatch.setattr(openai, "OpenAI", lambda: real(base_url=server.url, api_key=KEY))
    names = {}
    for code in examples("recorder", "python"):
        exec(code, names)
    traces = [trace for path in sorted(Path().glob("*.jsonl")) for trace in load(path)]
    assert [(len(trace.invocations), len(trace.contracts), trace.warnings) for trace in traces] == [
        (2, 1, ()),
        (1, 0, ()),
    ]


def test_the_postmortem_can_be_followed(inview, tmp_path):
    inview("ingest", *sample_paths())
    show, origin, seen, report = (inview(*command) for command in commands("postmortem"))
    assert {show.status, origin.status, seen.status, report.status} == {0}
    assert "pruning.protected" in show.out
    assert "nothing in the input of step 13" in origin.out
    assert "last at step 9" in seen.out
    account = "Step 9 needed more than the window holds."
    assert account in (DOCS / "postmortem.md").read_text(encoding="utf-8")
    assert account.removeprefix("Step 9") in (tmp_path / "postmortem.html").read_text(encoding="utf-8")


def test_the_replay_example_plans_two_variants(inview):
    inview("ingest", *sample_paths())
    (command,) = commands("replay")
    run = inview(*command)
    assert run.status == 0
    assert "Calls: 30" in run.err


def test_the_compare_examples_run(inview, tmp_path):
    for name in ("old.jsonl", "new.jsonl", "run.jsonl", "baseline/a.jsonl", "candidate/a.jsonl"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(sample_paths()[0], tmp_path / name)
    assert [inview(*command).status for command in commands("compare")[:3]] == [0, 0, 0]


def test_the_fleet_examples_run_and_their_queries_find_something(inview, tmp_path):
    (tmp_path / "logs").mkdir()
    shutil.copy(sample_paths()[0], tmp_path / "logs")
    assert {inview(*command).status for command in commands("fleet")} == {0}
    queries = [command[-1] for command in commands("fleet") if command[0] == "sql"]
    assert queries
    for query in queries:
        assert json.loads(inview("sql", "--json", query).out)["rows"]
