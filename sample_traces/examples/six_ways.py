"""Runs one task six times, keeping its large source in a different way each time, and records each run.

python -m inview.sample_traces.examples.six_ways [FOLDER] [--base-url URL --model NAME]
"""

import argparse
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from inview.ingest.recorder import Recorder
from inview.sample_traces.examples import freight_desk as desk
from inview.sample_traces.examples.freight_desk import ANCHOR, CUE, LEDGER, POINTER

Way = Literal["In full", "Compacted", "Anchor", "Opaque pointer", "Pointer with a cue", "Only when needed"]
Json = dict[str, Any]

CAVEAT = (
    "A scripted agent shows the accounting, and not a model's behaviour: its loads and its guess are in the script."
)
_POINTERS: dict[Way, str] = {"Opaque pointer": POINTER, "Pointer with a cue": f"{POINTER} (cue: {CUE})"}
_STORED = (*_POINTERS, "Only when needed")
_MOST_CALLS_A_TURN = 4


@dataclass
class DeskRun:
    """One run of the task, which keeps the ledger in one way."""

    way: Way
    recorder: Recorder
    model: str
    send: Callable[[Json, str], Json]
    """Makes and records one call, as the named agent."""

    def __post_init__(self) -> None:
        self.recorder.declare(LEDGER, kind="file", source="business_state", artifact=POINTER)
        self.attachment: Json = {"role": "user", "content": LEDGER}
        self.messages: list[Json] = [{"role": "system", "content": desk.RULES}, self.attachment]

    def play(self) -> tuple[int, int]:
        """How many of the questions about the ledger were answered rightly, and how many there were."""
        marks = []
        for number, turn in enumerate(desk.TURNS):
            if number:
                self._keep(needed=turn.expected is not None)
            answer = self._answer(self.recorder.declare(turn.question, objective=True))
            if turn.expected:
                marks.append(bool(re.search(rf"\b{turn.expected}\b", answer, re.IGNORECASE)))
        return sum(marks), len(marks)

    def _keep(self, needed: bool) -> None:
        """This is where the ways differ: what stands for the ledger when the next turn starts."""
        holders = [message for message in self.messages if message.get("content") == LEDGER]
        runtime_loads_it = self.way == "Only when needed" and needed
        if runtime_loads_it and not holders:
            self.recorder.event("attempted", POINTER, tokens=0, detail="loaded by the runtime, with no model call")
            self.recorder.event("returned", POINTER, text=LEDGER)
            self.attachment["content"] = LEDGER
        elif holders and self.way != "In full" and not runtime_loads_it:
            stand_in = self._put_away()
            for message in holders:
                message["content"] = stand_in if message is self.attachment else "[put away again]"

    def _put_away(self) -> str | None:
        if self.way in _STORED:
            cue = CUE if self.way == "Pointer with a cue" else None
            # The script writes the copy and the cue, so they cost no tokens.
            self.recorder.externalise(
                LEDGER, POINTER, cue=cue, provenance="the freight system", write_tokens=0, trigger="end of the turn"
            )
            return _POINTERS.get(self.way)
        digest = ANCHOR
        if self.way == "Compacted":
            ask = [{"role": "system", "content": desk.SUMMARISE}, {"role": "user", "content": LEDGER}]
            digest = self._call(ask, "summariser").get("content") or "(no summary)"
        self.recorder.prune(LEDGER, summary=digest, trigger="end of the turn")
        return digest

    def _answer(self, question: str) -> str:
        self.messages.append({"role": "user", "content": question})
        for _ in range(_MOST_CALLS_A_TURN):
            sent = [message for message in self.messages if message.get("content") or message.get("tool_calls")]
            reply = self._call(sent, tools=desk.TOOLS)
            self.messages.append(reply)
            if not reply.get("tool_calls"):
                return reply.get("content") or ""
            self.messages += map(self._load, reply["tool_calls"])
        return ""

    def _load(self, call: Json) -> Json:
        result = "Error: no such artifact is stored."
        if self.way in _STORED and POINTER in call["function"]["arguments"]:
            result = LEDGER
            for rung in ("attempted", "returned"):
                self.recorder.event(rung, POINTER, call_id=call["id"], text=LEDGER)
        return {"role": "tool", "tool_call_id": call["id"], "content": result}

    def _call(self, messages: list[Json], agent: str = "main", **more: Any) -> Json:
        reply = self.send({"model": self.model, "messages": messages, **more}, agent)["choices"][0]["message"]
        return {key: reply[key] for key in ("role", "content", "tool_calls") if reply.get(key)}


def _run(way: Way, path: Path, client: Any, model: str) -> str:
    def send(request: Json, agent: str) -> Json:
        if client is None:
            response = desk.scripted(request)
            recorder.record(request, response, agent=agent)
            return response
        return dict(recorder.wrap(client, agent=agent).chat.completions.create(**request).to_dict())

    note = CAVEAT if client is None else f"One run of {model} on a made-up ledger."
    recorder = Recorder(path, title=way, task="freight-desk", description=note, constructed=client is None)
    try:
        right, asked = DeskRun(way, recorder, model, send).play()
    except Exception as error:
        recorder.close(f"stopped by {type(error).__name__}")
        sys.exit(f"error: {way}: {type(error).__name__}: {error}")
    outcome = f"{right} of {asked} right"
    recorder.close(outcome, reward=right / asked)
    if not recorder.path.exists():
        sys.exit(f"error: {path} could not be written")
    return outcome


def _own_model(base_url: str, key_variable: str | None) -> Any:
    """A client for the user's server. No key is sent unless it was named, so that none goes to the wrong server."""
    try:
        from openai import OpenAI, omit
    except ImportError:
        sys.exit("--base-url needs the OpenAI SDK: pip install openai")
    if key_variable and not os.environ.get(key_variable):
        sys.exit(f"error: the environment variable {key_variable} is not set")
    unsent: Any = {"OpenAI-Organization": omit, "OpenAI-Project": omit}
    key = os.environ[key_variable] if key_variable else "unused"
    return OpenAI(base_url=base_url, api_key=key, default_headers=unsent)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=f"Record one task with its source kept six ways. {CAVEAT}")
    parser.add_argument("folder", nargs="?", type=Path, default=Path("six-ways"), help="default: %(default)s")
    parser.add_argument("--base-url", metavar="URL", help="an OpenAI-compatible server to call, in place of the script")
    parser.add_argument("--model", metavar="NAME", help="the model to ask it for")
    parser.add_argument("--api-key-env", metavar="VARIABLE", help="the environment variable that holds its key")
    options = parser.parse_args(arguments)
    if bool(options.base_url) != bool(options.model) or (options.api_key_env and not options.base_url):
        parser.error("to use your own model, give both --base-url and --model")
    ways: tuple[Way, ...] = get_args(Way)
    paths = [options.folder / f"{n}-{way.lower().replace(' ', '-')}.jsonl" for n, way in enumerate(ways, 1)]
    if any(path.exists() for path in paths):
        parser.error(f"{options.folder} holds an earlier run; name another folder")
    client = _own_model(options.base_url, options.api_key_env) if options.base_url else None
    print(CAVEAT if client is None else f"Calling {options.model}. One run of each way is an anecdote, not a result.")
    for way, path in zip(ways, paths, strict=True):
        print(f"{way:20}{_run(way, path, client, options.model or 'scripted')}")
    print(f"\nNext: inview compare {options.folder}")


if __name__ == "__main__":
    main()
