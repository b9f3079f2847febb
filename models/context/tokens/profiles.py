"""The one table of per-model factors. `tests/benchmarks/fit_tokens.py` fits them and reports their error."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal

from inview.models.context.tokens.counting import Vocabulary


@dataclass(frozen=True, slots=True)
class Profile:
    """How one family of models counts tokens.

    `prose`, `schema`, `output` and `arguments` multiply a tiktoken count. The figures from `arrow_prefix` to `wrapper`
    are tokens to add for each such thing. `image_edge` is an image's longest side, and `image_limit` caps its cost.
    """

    name: str
    provider: Literal["openai", "anthropic"] = "openai"
    vocabulary: Vocabulary = "o200k_base"
    prose: float = 1
    schema: float = 1
    output: float = 1
    arguments: float = 1
    arrow_prefix: float = 0
    tab_prefix: float = 0
    message: float = 4
    call: float = 8
    result: float = 6
    preamble: float = 15
    turn: float = 2
    wrapper: float = 25
    image_edge: int = 2048
    image_limit: int = 1536


GPT = Profile("GPT")
GPT_5 = Profile("GPT-5", result=9, preamble=100, image_limit=2500)
GPT_5_0 = Profile("GPT-5.0", result=9, image_limit=2500)
GPT_4 = Profile("GPT-4 and 3.5", vocabulary="cl100k_base")
GEMINI = Profile("Gemini", prose=1.18, output=1.16, call=11, result=4, turn=0)
CLAUDE_4 = Profile(
    "Claude up to 4.6",
    "anthropic",
    prose=1.18,
    schema=1.13,
    output=1.22,
    arguments=1.18,
    arrow_prefix=-1.8,
    message=3,
    call=31,
    result=52,
    preamble=490,
    turn=-36,
    image_edge=1568,
    image_limit=1600,
)
CLAUDE_5 = Profile(
    "Claude from 4.7",
    "anthropic",
    prose=1.6,
    schema=1.6,
    output=1.58,
    arguments=1.6,
    message=3,
    call=20,
    result=30,
    preamble=500,
    turn=-27,
    image_edge=2576,
    image_limit=4784,
)

_BY_MODEL = (
    (r"claude-(?:instant|[123])|(?:opus|sonnet|haiku)-4(?![.-][7-9](?!\d))", CLAUDE_4),
    (r"claude|opus|sonnet|haiku", CLAUDE_5),
    (r"gemini|gemma", GEMINI),
    (r"gpt-5(?![.\d]|-\d(?!\d))", GPT_5_0),
    (r"gpt-[5-9]|codex", GPT_5),
    (r"gpt-3\.?5|gpt-4(?![o.])", GPT_4),
)


@cache
def profile_for(model: str | None) -> Profile:
    """A model that is not known is counted as plain o200k."""
    name = (model or "").lower()
    for pattern, profile in _BY_MODEL:
        if re.search(pattern, name):
            return profile
    return GPT
