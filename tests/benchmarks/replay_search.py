"""Does `inview replay --search` find the one block among 16 that a real model's answer depends on?

    python tests/benchmarks/replay_search.py WEIGHTS.gguf [PLACE ...]

The block is planted at each PLACE, from 0 to 15. Beside each such run is one whose answer depends on no block, where
none may be blamed. `llama-server` and `inview` must be on PATH; small_model.py makes WEIGHTS.gguf if it is not there.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from small_model import MODEL, serving

NOTES = [
    "The kitchen closes at six.",
    "Parking is behind the hall.",
    "The lift is being repaired.",
    "Visitors must sign in.",
    "The printer needs paper.",
    "Lunch is served at noon.",
    "The garden gate sticks.",
    "Bins are emptied on Monday.",
    "The heating is on a timer.",
    "Coats go in the cupboard.",
    "The roof was fixed in May.",
    "Post arrives before ten.",
    "The stairs were just painted.",
    "Keys are kept at the desk.",
    "Windows must stay shut.",
    "The library is upstairs.",
]
PLANTED = "The office cat is named Biscuit."
# Each is a question, the text to count, and whether the planted block is its cause.
QUESTIONS = [("What is the office cat named?", "Biscuit", True), ("What is the capital of France?", "Paris", False)]
SETTINGS = ["--max-tokens", "12", "--temperature", "0.7"]


def search(endpoint, notes, question, expected):
    """The texts that are blamed, and the replay as JSON."""
    texts = {f"note-{place}": note for place, note in enumerate(notes)} | {"question": question}
    records = [
        {"type": "trace", "inview": 1},
        *({"type": "block", "id": name, "kind": "user_message", "text": text} for name, text in texts.items()),
        {"type": "invocation", "id": "call", "model": MODEL, "input": list(texts)},
    ]
    with TemporaryDirectory() as folder:
        log = Path(folder, "trace.jsonl")
        log.write_text("".join(json.dumps(record) + "\n" for record in records))
        command = ["inview", "replay", log, "--step", "1", "--endpoint", endpoint, "--search", "--expect", expected]
        command += [*SETTINGS, "--store", Path(folder, "store.duckdb"), "--yes", "--json"]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    replay = json.loads(done.stdout)["traces"][0]["replay"]
    assert len(replay["plan"]["candidates"]) == len(notes)
    return [texts[name] for cause in replay["search"]["causes"] for name in cause["blocks"]], replay


def main(weights, places):
    wrong = 0
    with serving(weights) as endpoint:
        for place in places:
            notes = [*NOTES[:place], PLANTED, *NOTES[place + 1 :]]
            for question, expected, is_cause in QUESTIONS:
                start = time.monotonic()
                blamed, replay = search(endpoint, notes, question, expected)
                is_right = blamed == ([PLANTED] if is_cause else [])
                if not is_right:
                    wrong += 1
                trials = replay["trials"]
                print(
                    f"{'right' if is_right else 'WRONG'}: place {place}, {expected!r} in {trials[0]['hits']} of "
                    f"{trials[0]['samples']} controls, blamed {blamed}, {sum(one['samples'] for one in trials)} calls, "
                    f"{time.monotonic() - start:.0f} s; hits by trial {[one['hits'] for one in trials]}",
                    flush=True,
                )
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [int(place) for place in sys.argv[2:]] or [2, 7, 13]))
