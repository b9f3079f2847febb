"""Feeds hostile text to the analyses and the decoders, and reports whatever grows faster than its length.

    python tests/benchmarks/patterns.py [PLACE...]

Each text is a short unit, repeated to 50 KB and to 400 KB, and put in each place where a trace can hold text. Linear
work takes 8 times as long on the second. Exits with 1 if any takes over 20 times as long. Needs Linux or macOS.
"""

import gc
import json
import signal
import sys
import time
import traceback
from itertools import count

from inview.ingest.decoders.messages import message_parts
from inview.models.analyses.pruning.survival import Survival
from inview.models.context.search import seen
from inview.models.context.tokens.counting import count as count_tokens
from inview.models.facts.trace import Agent, Block, Cut, Invocation, Trace
from inview.models.results.analysis import Analysis

SMALL, LARGE, MOST_GROWTH, TOO_QUICK_TO_TELL = 50_000, 400_000, 20, 0.5

# Each is a unit, or an opening and a unit. A unit's `#` counts upwards, so that no cache can hide the work.
UNITS = [
    *" \n\t`\"'([{<)/\\.1a_-*$:|&;>§é",
    *("\r\n", " \n", "a ", "a.", "a/", "a:", "a-", "1.", "1,", "A_", "a\n", "1:\n", "1\tx\n", "../", "...", '\\"'),
    *(
        "```\n",
        "```bash\n",
        "`a` ",
        '"a" ',
        "[a](",
        "[a](b) ",
        "> a\n",
        "- a\n",
        "<a>",
        "<a ",
        '{"a":',
        "$(",
        "${a",
        "$a",
    ),
    *("a.py ", "a.py, ", "f#.py ", "f#.py\n", "d#/a.py\n", "d#/a.py:1:x\n", "f#.py:\n  Line 1: x\n", "https://a.b/# "),
    *("`a.py` sets `x`. ", "`a.py` sets `x#`.\n", "f#.py sets it.\n", 'a.py says "w#".\n', "I read all the files.\n"),
    *("I just ", "not ", "that ", "ID-# ", "Never do w#.\n", "It may be w#.\n", "The cause was found in w#.\n"),
    *("<system-reminder>", "\n<system-reminder>a</system-reminder>", "x<system-reminder></system-reminder>"),
    *("<file ", "==> f#.py <==\n", "--- f#.py ---\n\nx\n", "+++ b/f#.py\n@@ -1 +1 @@\n", "## h#\nx\n", "artifact://# "),
    *("cat f#.py;", "a|", "a&&", "cd a;", "<<a\n", "cat: f#.py: No\n", "cmd:'", "*** Add File: f#.py\n", "[truncated "),
    *(
        f"{word * (2900 // len(word))} a.py sets x#.\n"
        for word in (" ", "a", "not ", "I just ", "that ", "`a` ", "a.py, ")
    ),
    "d#/a.py a.py\n",
    ("Command: ", "\nWall time"),
    ("Command: ", "\nDirectory: "),
    ("tools.x({", 'cmd:"a",'),
    ("[truncated]", " "),
    ("`a.py` says:\n```\n", "w#\n"),
    ("`a.py` says:\n```\n", " "),
    ("New Terminal Output:\n", "a@b:"),
]


def text_of(unit, size):
    opening, unit = ("", unit) if isinstance(unit, str) else unit
    pieces = (unit.replace("##", "\0").replace("#", str(n)).replace("\0", "##") for n in range(size // len(unit) + 1))
    return (opening + "".join(pieces))[:size]


def analyse(uses=(), reply="`a.py` sets `LIMIT` to 40, and has no cap.", rules="Be exact.", ask="Go.", summary="Done."):
    """A request, its tool calls and a reply; then a compaction, under new rules."""
    ids, blocks = map(str, count()), []

    def add(kind, text, **facts):
        blocks.append(Block(id=next(ids), kind=kind, text=text, tokens=300, **facts))

    add("system_prompt", rules)
    add("user_message", ask)
    for tool, arguments, output in uses:
        add("tool_call", json.dumps(arguments), tool=tool, call_id=(call := next(ids)))
        add("tool_result", output, call_id=call)
    said = len(blocks)
    add("reply", reply)
    add("tool_result", "ok", role="user")
    add("system_prompt", rules[: len(rules) // 2])
    add("summary", summary)
    calls = (
        Invocation(id="a", input=((0, said),), output=((said, said + 1),)),
        Invocation(id="b", parent="a", input=((said + 2, said + 4),), cuts=(Cut(kind="compacted"),)),
    )
    analysis = Analysis(Trace(id="t", format="native", agents=(Agent(id="main"),), blocks=blocks, invocations=calls))
    survivors = [Survival(analysis, cut).items() for cut in analysis.cuts]
    return analysis.findings, analysis.references, analysis.savings, survivors, seen(analysis, "a b\nc")


def decode(text):
    for role in ("user", "assistant", "tool"):
        message_parts({"role": role, "content": text, "tool_call_id": "1"})
    message_parts({"role": "tool", "content": f"{text}</system-reminder>", "tool_call_id": "1"})


READ, LISTED = ("read_file", {"path": "a.py"}, "x = 1"), ("ls", {}, "a.py\nb.py")
PLACES = {
    "reply": lambda text: analyse([LISTED, READ], reply=text),
    "reply and read": lambda text: analyse([("read_file", {"path": "a.py"}, text)], reply=text),
    "reply and listing": lambda text: analyse([("ls", {}, text)], reply=text),
    "request": lambda text: analyse(ask=text),
    "rules": lambda text: analyse(rules=text),
    "summary": lambda text: analyse(summary=text, ask=text.replace("was found in", "may be in x")),
    "arguments": lambda text: analyse([("grab", {text: "a", "prompt": text, "paths": text.split()}, "x")]),
    "patch": lambda text: analyse([("apply_patch", {"input": text}, "ok")]),
    "command": lambda text: analyse([("bash", {"command": text}, "x"), ("python", {"code": text}, "x")]),
    "output": lambda text: analyse([("bash", {"command": "head b.py c.py; grep -rn x ."}, text)]),
    "result": lambda text: analyse([("grab", {"path": "b.py"}, text)]),
    "listing": lambda text: analyse([("ls", {}, text)], reply="I read all the files."),
    "decoders": decode,
    "tokens": count_tokens,
}


def stop(*_):
    raise TimeoutError


def seconds(run, text, limit):
    """Processor time, and where it was if it had to be stopped."""
    gc.collect()
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, limit)
    try:
        run(text)
    except TimeoutError as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "inview" in frame.filename]
        return limit, " < ".join(f"{frame.filename.rpartition('/')[2]}:{frame.lineno}" for frame in frames[:-4:-1])
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return time.process_time() - start, None


def main(places):
    signal.signal(signal.SIGPROF, stop)
    gc.disable()
    faults = 0
    for place in places:
        run, slowest = PLACES[place], (0, "")
        run("Warm up.")
        for unit in UNITS:
            small, where = seconds(run, text_of(unit, SMALL), 3)
            if not where:
                large, where = seconds(run, text_of(unit, LARGE), max(MOST_GROWTH * small, TOO_QUICK_TO_TELL))
                slowest = max(slowest, (large, repr(unit)[:40]))
            if where:
                faults += 1
                print(f"  {place}, {unit!r:.40}: {small:.2f} s at 50 KB, and stopped in {where}", flush=True)
        print(f"{place}: {len(UNITS)} texts, at most {slowest[0]:.2f} s for 400 KB ({slowest[1]})", flush=True)
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or PLACES))
