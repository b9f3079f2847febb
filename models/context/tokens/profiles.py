"""The one table of per-model factors. `tests/benchmarks/fit_tokens.py` fits them and reports their error."""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

from inview.models.context.tokens.counting import Vocabulary, Weights


@dataclass(frozen=True, slots=True)
class MeasuredError:
    """A family's median error against the provider's count, as a share, on traces that were left out of the fit."""

    growth: float | None = None
    """Of what a call's input gained on its parent's. None where too few calls were at hand."""
    request: float | None = None
    """Of a request that was recorded whole."""


@dataclass(frozen=True, slots=True)
class Profile:
    """How one family of models counts tokens.

    `prose`, `schema`, `output` and `arguments` multiply a text's count. The figures from `digit` to `wrapper` are
    tokens to add for each such thing. `image_edge` is an image's longest side, and `image_limit` caps its cost.
    """

    name: str
    provider: Literal["openai", "anthropic"] = "openai"
    vocabulary: Vocabulary = "o200k_base"
    weights: Weights | None = None
    prose: float = 1
    schema: float = 1
    output: float = 1
    arguments: float = 1
    digit: float = 0
    line: float = 0
    message: float = 4
    call: float = 8
    argument: float = 0
    parallel: float = 0
    """Once for a response that calls several tools."""
    result: float = 6
    failure: float = 0
    preamble: float = 15
    turn: float = 2
    """What a response that calls a tool takes up in the next input, beyond its reported output."""
    wrapper: float = 25
    image_edge: int = 2048
    image_limit: int = 1536
    error: MeasuredError = field(default=MeasuredError(), compare=False)

    def __hash__(self) -> int:
        """Every look-up of a size hashes a profile, and hashing all its fields is slow."""
        return hash(self.name)


OTHER = Profile("other models")
GPT = Profile("GPT-4o, 4.1 and the o series", error=MeasuredError(0.005, 0.01))
GPT_5 = Profile("GPT from 5.1", result=9, preamble=100, image_limit=2500, error=MeasuredError(0.001, 0.017))
GPT_5_0 = Profile("GPT-5.0", result=9, image_limit=2500)
GPT_4 = Profile("GPT-4 and 3.5", vocabulary="cl100k_base")
GEMINI = Profile(
    "Gemini", prose=1.02, output=1.1, digit=0.3, line=0.37, call=4, result=4, turn=0, error=MeasuredError(0.037)
)
DEEPSEEK = Profile("DeepSeek", output=1.04, error=MeasuredError(0.016))
# Fitted factors did worse than the defaults on traces left out.
KIMI = Profile("Kimi", error=MeasuredError(0.063))
LLAMA_4 = Profile("Llama 4", output=0.97, digit=-0.04, line=0.24, result=12, turn=8, error=MeasuredError(0.012))
CLAUDE_4 = Profile(
    "Claude up to 4.6",
    "anthropic",
    weights="claude_3",
    message=3,
    call=25,
    argument=12.6,
    parallel=18,
    result=29,
    failure=2,
    preamble=497,
    turn=-15,
    image_edge=1568,
    image_limit=1600,
    error=MeasuredError(0.012, 0.011),
)
CLAUDE_5 = Profile(
    "Claude from 4.7",
    "anthropic",
    weights="claude_4_7",
    message=2,
    call=29,
    argument=14.4,
    parallel=19,
    result=22,
    failure=4,
    preamble=286,
    turn=-17,
    image_edge=2576,
    image_limit=4784,
    error=MeasuredError(0.006),
)

# Claude's preambles are not fitted. Anthropic publishes them with its prices, and these are for tool_choice "auto".
_BY_MODEL = (
    (r"claude-3-opus", replace(CLAUDE_4, preamble=530)),
    (r"claude-3-sonnet", replace(CLAUDE_4, preamble=159)),
    (r"claude-3(?:[.-]5)?-haiku", replace(CLAUDE_4, preamble=264)),
    (r"(?:opus|sonnet|haiku)-4[.-][56](?!\d)|claude-4[.-][56](?!\d)", CLAUDE_4),
    (r"opus-4[.-]7(?!\d)", replace(CLAUDE_5, preamble=675)),
    (r"sonnet-5(?![.-]\d(?!\d))", replace(CLAUDE_5, preamble=354)),
    (r"claude-(?:instant|[123])|(?:claude|opus|sonnet|haiku)-4(?![.-][7-9](?!\d))", replace(CLAUDE_4, preamble=313)),
    (r"claude|opus|sonnet|haiku", CLAUDE_5),
    (r"gemini|gemma", GEMINI),
    (r"deepseek", DEEPSEEK),
    (r"kimi", KIMI),
    (r"llama-?4", LLAMA_4),
    (r"gpt-5(?![.\d]|-\d(?!\d))", GPT_5_0),
    (r"gpt-[5-9]|codex", GPT_5),
    (r"gpt-3\.?5|gpt-4(?![o.])", GPT_4),
    (r"gpt-4|\bo[134]\b", GPT),
)


@cache
def profile_for(model: str | None) -> Profile:
    """A model that is not known is counted as plain o200k."""
    name = (model or "").lower()
    for pattern, profile in _BY_MODEL:
        if re.search(pattern, name):
            return profile
    return OTHER
