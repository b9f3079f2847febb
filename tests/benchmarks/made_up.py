"""Makes the logs that the benchmarks read. The same arguments always give the same bytes."""

import json
import random
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))

from logs import Session, assistant, result, user, write

_STEMS = [
    "account",
    "batch",
    "buffer",
    "cache",
    "check",
    "client",
    "config",
    "count",
    "create",
    "cursor",
    "data",
    "delete",
    "entry",
    "error",
    "event",
    "field",
    "file",
    "filter",
    "handle",
    "index",
    "input",
    "item",
    "key",
    "limit",
    "line",
    "list",
    "load",
    "message",
    "model",
    "name",
    "node",
    "offset",
    "order",
    "output",
    "page",
    "parse",
    "path",
    "query",
    "queue",
    "read",
    "record",
    "request",
    "result",
    "retry",
    "route",
    "row",
    "save",
    "schema",
    "send",
    "server",
    "session",
    "size",
    "state",
    "status",
    "store",
    "stream",
    "table",
    "task",
    "text",
    "time",
    "token",
    "total",
    "type",
    "update",
    "user",
    "value",
    "write",
]


def source_code(noise, lines):
    def name():
        return "_".join(noise.choices(_STEMS, k=noise.randint(1, 3)))

    forms = (
        lambda: f"def {name()}({name()}, {name()}=None):",
        lambda: f"    {name()} = {name()}.{name()}({noise.randint(0, 9999)})",
        lambda: f"    if {name()} > {name()}[{name()!r}]:",
        lambda: f"        return {name()}({name()})",
        lambda: f"    # {' '.join(noise.choices(_STEMS, k=9)).capitalize()}.",
    )
    return "\n".join(noise.choice(forms)() for _ in range(lines))


def request_log(path, calls, megabytes, seed=0):
    """One conversation in OpenAI's Chat Completions, one request a line, each of which resends the history."""
    noise = random.Random(seed)
    lines = max(3, round((2e6 * megabytes / calls**2 - 420) / 49.5))
    tools = [
        {"type": "function", "function": {"name": name, "description": f"{name} a file.", "parameters": {}}}
        for name in ("read_file", "write_file", "bash")
    ]
    history = [{"role": "system", "content": "You review code."}, user(f"Review project {seed}.")]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as log:
        for number in range(calls):
            said = f"`src/m{noise.randrange(number)}.py` handles the {noise.choice(_STEMS)}." if number else "Starting."
            reply = assistant(said, (f"call_{seed}_{number:08}", "read_file", {"path": f"src/m{number}.py"}))
            log.write(json.dumps({"model": "gpt-4.1", "messages": history, "tools": tools}) + "\n")
            text = source_code(noise, noise.randint(lines // 2, lines * 3 // 2))
            history += [reply, result(f"call_{seed}_{number:08}", text)]
    return path


def session(path, calls, seed=0):
    """A Claude Code session that reads files, makes claims about them, and is compacted every 300 calls."""
    noise, log = random.Random(seed), Session(f"session-{seed}")
    log.user(f"Review project {seed}.")
    for number in range(calls // 2):
        text = "\n".join(f"{n}\t{line}" for n, line in enumerate(source_code(noise, 59).split("\n"), 1))
        tokens = 20_000 + 1100 * (number % 150)
        log.use("Read", {"file_path": f"/repo/src/m{number}.py"}, text, tokens=tokens)
        log.assistant(f"`src/m{noise.randint(0, number)}.py` defines `{noise.choice(_STEMS)}`.", tokens=tokens + 1000)
        log.compact("A summary.") if number % 150 == 149 else log.user("Go on.")
    return write(path, log.records)


def sessions(folder, count, calls):
    for seed in range(count):
        session(folder / f"project-{seed % 20}" / f"{seed}.jsonl", calls, seed)
