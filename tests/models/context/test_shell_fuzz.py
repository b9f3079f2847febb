"""Whatever a command and its output hold, the ledger stays sound and nothing raises."""

import json

from hypothesis import given, seed, settings
from hypothesis import strategies as st

from inview.models.facts.trace import Agent, Block, Invocation, Trace
from inview.models.results.analysis import Analysis

WORDS = """cat head tail sed grep rg git show diff blame nl awk jq tee xargs cp curl cd bash -c -lc sudo env echo
for f in
do done if then fi case esac Get-Content -Tail -n -nC -ne -e -i -l -p -- - +0 -0 -c0 0,0p 9,1p 1,$p 3,+2p 0 5 ² ٣ a.py
b.py . .. / ~ * *.py {a,b}.py C:\\a.py HEAD: HEAD:a.py https://a.b/c file:// X=$X$X $X ${X} $f '' "" tools. cmd:"""
SIGNS = [*"|;&()<>{}[]`'\"#$\\\n\0\u202e", "&&", "||", ">>", "2>&1", "<<E\n", "\nE\n", "<<<", "$(", "<(", "\\\n"]
HUGE = st.sampled_from(["-{}", "-n{}", "+{}", "1,{}p", "{}"]).map(lambda form: form.format("9" * 5000))
PIECE = (
    st.sampled_from(WORDS.split())
    | st.sampled_from(WORDS.split())
    | st.sampled_from(SIGNS)
    | HUGE
    | st.text(max_size=3)
)
LINE = st.builds(str.join, st.sampled_from([" ", " ", " ", ""]), st.lists(PIECE, max_size=12))
NESTS = [("", ""), ("( ", " )"), ("$(", ")"), ("{ ", "; }"), ('a"$(', ')"'), ("cat a.py | ", ""), ("", " <<E >a")]
NESTS += [("for f in a b c; do ", "; done"), ("cd a && ", ""), ("git grep ", "")]


@st.composite
def commands(draw):
    (opening, closing), depth = draw(st.sampled_from(NESTS)), draw(st.sampled_from([0, 0, 1, 2, 60, 1500]))
    program = draw(st.sampled_from(["", "cat ", "head ", "tail ", "sed -n ", "grep ", "git ", "cat a.py | "]))
    return opening * depth + program + draw(LINE) + closing * depth


OUTPUTS = LINE | st.sampled_from(
    [
        "x\ny\n",
        "0:x\na.py:0:x\n--\n",
        "+++ b/a.py\n@@ -0,0 +0,0 @@\n",
        "==> a.py <==\n\n==>   <==\n",
        "x\n[0 more lines in file. Use offset=0 to continue]",
        "x\n[Showing lines 9-2 of 0]",
        '{"returncode": null, "output": 1}',
    ]
)


def check(command, output, cwd=None):
    blocks = (
        Block(id="c", kind="tool_call", text=json.dumps({"command": command}), tool="bash", call_id="1", tokens=1),
        Block(id="r", kind="tool_result", text=output, call_id="1", tokens=1),
        Block(id="a", kind="reply", text="I read all of `a.py`. `b.py:3` has no cap.", tokens=1),
    )
    calls = (
        Invocation(id="1", output=((0, 1),), cwd=cwd),
        Invocation(id="2", parent="1", input=((0, 2),), output=((2, 3),)),
    )
    analysis = Analysis(Trace(id="t", format="native", agents=(Agent(id="main"),), blocks=blocks, invocations=calls))
    assert len(analysis.judgements) == 2
    for reference in analysis.references:
        assert 0 < len(reference.artifact) < 20_000
        assert all(0 <= first <= last <= (reference.total_lines or 10**12) for first, last in reference.lines)


@seed(1)
@settings(max_examples=150, deadline=None, database=None)
@given(commands(), OUTPUTS, st.sampled_from([None, "/w", "C:\\w"]))
def test_any_command(command, output, cwd):
    check(command, output, cwd)
