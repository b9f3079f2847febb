"""One odd value, link or file costs as little as it can, and is named."""

import bz2
import json
import lzma
import sys
import tarfile
import zipfile
from copy import deepcopy

import pytest
from inspect_logs import evaluation, model, sample
from openhands_logs import Legacy, Sdk

from inview.ingest import load
from inview.ingest.assembly.families import families
from inview.ingest.assembly.native.writer import native_lines
from inview.ingest.files import limits, records
from inview.ingest.loading.scan import LoadedTrace, Problem, read_path
from inview.models import InviewError
from inview.models.facts import runs

from formats import atif, each_format, gemini_cli, opencode, spans
from logs import Rollout, Session, assistant, user, write

LOGS = each_format()
SPAN = (0, "resourceSpans", 0, "scopeSpans", 0, "spans", 0)


def changed(name, path, value):
    log = holder = deepcopy(LOGS[name])
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    return log


def sorted_out(path):
    results = list(read_path(path))
    traces = [found.trace for found in results if isinstance(found, LoadedTrace)]
    return traces, [found for found in results if isinstance(found, Problem)]


@pytest.mark.parametrize(
    ("name", "path", "value", "calls"),
    [
        ("codex", (1, "payload", "model"), 7, 2),
        ("claude-code", (1, "message", "usage"), "n/a", 2),
        ("inspect", (0, "samples", 0, "events", 0, "call"), 7, 2),
        ("inspect", (0, "samples", 0, "events", 0, "config"), 7, 2),
        ("tau", (0, "tasks"), 7, 2),
        ("tau", (0, "simulations", 0, "reward_info", "reward"), 10**400, 2),
        ("swe-agent", (0, "trajectory", 0), 7, 1),
        ("opencode", (0, "messages", 0), 7, 2),
        ("opencode", (0, "messages", 1, "parts", 2, "tokens", "reasoning"), 10**12, 2),
        ("otel-genai", (*SPAN, "attributes", 0), {"key": 1.5, "value": {"stringValue": "x"}}, 2),
        ("otel-genai", (*SPAN, "attributes", 0), None, 2),
        ("otel-genai", (0, "resourceSpans", 0, "resource"), {"attributes": [7]}, 2),
    ],
    ids=range(12),
)
def test_one_odd_value_leaves_the_calls_around_it(tmp_path, name, path, value, calls):
    (trace,) = load(write(tmp_path / "log", changed(name, path, value)))
    assert (trace.format, len(trace.invocations)) == (name, calls)
    (tmp_path / "export").write_bytes(b"".join(native_lines(trace)))
    assert load(tmp_path / "export") == [trace]


def test_a_label_that_was_dropped_is_named(tmp_path):
    (trace,) = load(write(tmp_path / "log", changed("codex", (1, "payload", "model"), 7)))
    assert trace.warnings[0].startswith("2 calls with an unreadable model")


def test_a_refused_file_costs_a_folder_of_telemetry_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "DAMAGED_LINES", 3)
    write(tmp_path / "logs" / "a", LOGS["otel-genai"])
    (tmp_path / "logs" / "b").write_text(json.dumps(spans.request(spans.span(9, {}))) + "\noops" * 5)
    (trace,), (problem,) = sorted_out(tmp_path / "logs")
    assert (len(trace.invocations), problem.path) == (2, str(tmp_path / "logs" / "b"))


def test_a_document_is_read_up_to_a_fault_in_its_json(tmp_path):
    text = json.dumps(atif.trajectory(*atif.STEPS, atif.user("Thanks.")), indent=1).replace('"Thanks."', "Thanks")
    (tmp_path / "log").write_text(text)
    (trace,) = load(tmp_path / "log")
    line = text[: text.index("Thanks")].count("\n") + 1
    assert len(trace.invocations) == 2
    assert trace.warnings == (f"1 document read only up to a fault in its JSON, at line {line} of log",)


def test_damaged_documents_are_each_decoded_from_a_piece(tmp_path, monkeypatch):
    given = []

    class Decoder(json.JSONDecoder):
        def raw_decode(self, text, start=0):
            given.append(len(text))
            return super().raw_decode(text, start)

    monkeypatch.setattr(records, "_DECODER", Decoder())
    long = "word " * 9000
    sound = [json.dumps(message, indent=1) for message in (user(long), assistant("ok"))]
    (tmp_path / "log").write_text("\n".join(['{\n "role" "' + "x" * 2000 + '"\n}'] * 300 + sound))
    (trace,) = load(tmp_path / "log")
    assert (trace.blocks[0].text, trace.warnings) == (long, ("300 unreadable lines, first at line 1 of log",))
    assert sum(given) < 10 * (tmp_path / "log").stat().st_size


def thread(name, parent):
    rollout = Rollout(name, parent_thread_id=parent)
    rollout.turn(f"Asked of {name}.", f"Said by {name}.")
    return rollout.records


def delegating(name, other):
    reference = {"subagent_trajectory_ref": [{"trajectory_path": other}]}
    return [atif.trajectory(atif.user(name), atif.agent(name, 9, **atif.calling("c", "task", {}, "ok", **reference)))]


def exported(name, parent):
    return [opencode.export(opencode.user(name), opencode.assistant(opencode.step(name)), id=name, parentID=parent)]


def recording(name):
    return [gemini_cli.header(name, kind="subagent"), gemini_cli.said("u", name), gemini_cli.reply(name, name)]


def events():
    sdk = Sdk()
    sdk.say("assistant", "One.", parent_id="e2")
    sdk.say("assistant", "Two.", parent_id="e1")
    return sdk.events


BEGUN = [{"event": "span_begin", "id": one, "parent_id": other} for one, other in ("ab", "ba")]
CIRCLES = {
    "codex": {"a": thread("a", "b"), "b": thread("b", "a")},
    "atif": {"a": delegating("a", "b"), "b": delegating("b", "a")},
    "opencode": {"a": exported("a", "b"), "b": exported("b", "a")},
    "gemini-cli": {"b/a": recording("a"), "a/b": recording("b")},
    "openhands": {"a": events()},
    "inspect": {"a": [evaluation(sample([*BEGUN, model([user("1")], "One."), model([user("2")], "Two.")]))]},
    "otel-genai": {
        "a": [
            spans.request(spans.span(n, spans.semconv(*turn), 3 - n))
            for n, turn in enumerate(spans.turns(spans.NOTES), 1)
        ]
    },
}


@pytest.mark.parametrize("name", CIRCLES)
def test_a_circle_of_parents_ends_in_a_warning(tmp_path, name):
    for file, log in CIRCLES[name].items():
        write(tmp_path / "logs" / file, log)
    (trace,) = load(tmp_path / "logs")
    (warning,) = trace.warnings
    assert (trace.format, len(trace.invocations), trace.agents[0].parent) == (name, 2, None)
    assert "parent" in warning


def test_families_ask_for_each_parent_once():
    asked = []
    (family,) = families(range(500, 0, -1), lambda member: asked.append(member) or member - 1 or None)
    assert (family[0], len(family), len(asked)) == (1, 500, 500)


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """The names of the files that are opened for reading, once links are followed."""
    names, real = set(), type(tmp_path).open

    def watched(path, mode="r", *args, **options):
        # The first load in a process also opens the installed packages' own files.
        if "r" in mode and path.resolve().is_relative_to(tmp_path.parent.resolve()):
            names.add(path.resolve().name)
        return real(path, mode, *args, **options)

    monkeypatch.setattr(type(tmp_path), "open", watched)
    return names


def session_named(name, agent=None):
    session = Session(name, agent)
    session.user("Go.")
    session.assistant("ok")
    return session.records


LINKED = {
    "an ATIF reference": (delegating("a", "sub.json"), "sub.json", LOGS["atif"]),
    "a subagent beside a session": (session_named("s"), "agent-a.jsonl", session_named("s", "a")),
    "a subagent in its folder": (session_named("s"), "s/subagents/agent-a.jsonl", session_named("s", "a")),
    "a subagent of Gemini CLI": (LOGS["gemini-cli"], "s-1/a.jsonl", recording("a")),
    "the state of OpenHands": (LOGS["openhands"], "base_state.json", LOGS["openhands"]),
}


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
@pytest.mark.parametrize("case", LINKED)
def test_a_link_is_followed_out_of_the_folder_for_the_user_and_not_for_a_log(tmp_path, opened, case):
    log, name, other = LINKED[case]
    path = write(tmp_path / "run" / "event-0-a.json", log)
    (link := path.parent / name).parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(write(tmp_path / "outside", other))
    traces, _ = sorted_out(path)
    assert (len(traces), opened) == (1, {path.name})
    sorted_out(path.parent)
    assert "outside" in opened


@pytest.mark.parametrize("name", ["..", "../away", "a\0b", "x" * 5000], ids=range(4))
def test_a_session_id_is_no_path(tmp_path, opened, name):
    for folder in ("subagents", "away/subagents", "away"):
        write(tmp_path / folder / "agent-a.jsonl", session_named(name, "a"))
    for log in (session_named(name), [gemini_cli.header(name), *LOGS["gemini-cli"][1:]]):
        assert len(load(write(tmp_path / "run" / "log", log))) == 1
    assert opened == {"log"}


def test_a_zip_with_backslashes_keeps_its_folders(tmp_path):
    sdk = Sdk()
    sdk.say("assistant", "Hello.")
    folder = sdk.save(tmp_path / "talk")
    with zipfile.ZipFile(tmp_path / "talk.zip", "w") as archive:
        for file in folder.rglob("*.json"):
            archive.writestr("\\".join(file.relative_to(tmp_path).parts), file.read_bytes())
    assert [(trace.id, len(trace.invocations)) for trace in load(tmp_path / "talk.zip")] == [("talk", 1)]


def test_other_packings_are_refused_by_name(tmp_path):
    log = write(tmp_path / "log", LOGS["chat"])
    with tarfile.open(tmp_path / "tar", "w:gz") as archive:
        archive.add(log)
    (tmp_path / "xz").write_bytes(lzma.compress(log.read_bytes()))
    (tmp_path / "bzip2").write_bytes(bz2.compress(log.read_bytes()))
    for name in ("tar", "xz", "bzip2"):
        with pytest.raises(InviewError, match=f"{name}: .*{name}.*; unpack it first"):
            load(tmp_path / name)


def test_runs_that_share_an_id_are_all_kept(tmp_path):
    twin = sample([model([user("1")], "One.")]) | {"uuid": "same"}
    assert [trace.id for trace in load(write(tmp_path / "log", [evaluation(twin, twin)]))] == ["same", "same-2"]


def test_an_observation_of_an_unknown_type_is_counted(tmp_path):
    (trace,) = load(write(tmp_path / "log", changed("langfuse", (1, "type"), "THOUGHT")))
    assert trace.warnings == ("1 observation of unknown type 'THOUGHT', at line 2 of log",)


def test_a_history_of_masked_observations_stays_a_few_runs(tmp_path):
    log = Legacy()
    for number in range(60):
        log.respond({f"cat f{number}": f"text {number}"})
    condenser = {"type": "observation_masking", "attention_window": 2}
    (trace,) = load(write(tmp_path / "log", [log.result(metadata={"condenser_config": condenser})]))
    last = trace.invocations[-1].input
    assert (len(last), [trace.blocks[n].text for n in runs.members(last)].count("<MASKED>")) == (3, 58)
