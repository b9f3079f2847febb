"""Every command masks what it shows, unless it is told not to."""

import inspect
import json
import shutil

import pytest
from leaky import PASSWORD, leaked, leaky_log

from inview.ingest.store.library import Store
from inview.viewer.cli.app import app

from logs import write
from stores import add_log

SHOW_NO_TRACE_TEXT = {"backup", "dump", "policy", "remove", "tag", "capture"}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    write(folder / "other", leaky_log("other", "later"))
    add_log(Store(folder / "store.duckdb"), write(folder / "log", leaky_log()))
    return folder


@pytest.fixture(autouse=True)
def logs(originals, tmp_path):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)


def test_every_command_that_shows_trace_text_has_the_option():
    commands = app.registered_commands
    without = {one.name for one in commands if "no_mask" not in inspect.signature(one.callback).parameters}
    assert without <= SHOW_NO_TRACE_TEXT


@pytest.mark.parametrize("form", [(), ("--json",)], ids=["terminal", "json"])
@pytest.mark.parametrize(
    "command",
    [
        ("analyze", "log"),
        ("audit", "leaky"),
        ("seen", PASSWORD, "log"),
        ("show", "log"),
        ("show", "log", "--step", "3"),
        ("show", "log", "--block", "ask"),
        ("compare", "log", "other"),
        ("list",),
        ("search", PASSWORD[5:12]),
    ],
    ids=lambda command: command[0],
)
def test_a_command_shows_no_part_of_a_secret_unless_asked(inview, command, form):
    masked = inview(*command, *form).out
    assert leaked(masked) == []
    assert leaked(inview(*command, *form, "--no-mask").out) or (command[0], form) == ("list", ())


def test_a_query_finds_a_secret_and_shows_no_part_of_it(inview):
    query = f"SELECT title, quote, right(quote, 20) FROM traces, findings WHERE contains(quote, '{PASSWORD}')"
    shown = inview("sql", "--csv", query).out
    assert (leaked(shown), "it sets [masked] for the shop" in shown) == ([], True)
    assert PASSWORD in inview("sql", "--no-mask", query, "--json").out


def test_ids_and_fingerprints_are_the_same_masked_or_not(inview):
    def identities(*options):
        (trace,) = json.loads(inview("audit", "--json", "log", *options).out)["traces"]
        return [(found["id"], found["fingerprint"], found["evidence"]) for found in trace["findings"]]

    assert identities() == identities("--no-mask") != []


def test_columns_of_one_name_keep_their_cells(inview):
    (row,) = json.loads(inview("sql", "--json", "SELECT 1 AS a, 2 AS a").out)["rows"]
    assert list(row.values()) == [1, 2]


@pytest.mark.parametrize("width", ["60", None])
def test_a_wide_table_breaks_no_number(inview, monkeypatch, width):
    monkeypatch.delenv("COLUMNS")
    if width:
        monkeypatch.setenv("COLUMNS", width)
    numbers = [str(987654300 + place) for place in range(12)]
    shown = inview("sql", "SELECT " + ", ".join(f"{number} AS c{number}" for number in numbers)).out
    assert shown.splitlines()[-2].split() == numbers
