"""Makes rules.json from Betterleaks' rules for vendors' tokens.

    betterleaks config show | python -m inview.viewer.wording.secrets.make

Only the expressions are taken. The scanner itself is a large binary, and it can ask a vendor whether a key is live.
"""

import json
import re
import sys
import tomllib
from pathlib import Path
from typing import Any

# What is public, and what `patterns` finds more exactly.
_LEFT_OUT = re.compile(r"^(?:generic|curl)-|^private-key|-id$|-public-key|connection-string")
_LEAST_ENTROPY = re.compile(r"""entropy\(finding\["secret"\]\) <=? ([\d.]+)""")
# In a file a token is followed by one of these. In a sentence it can be followed by any mark.
_ENDING = r"""(?:\\?['"\x60]|[\s;]|\\[nr]|$)"""


def _is_taken(rule: dict[str, Any]) -> bool:
    return not (rule.get("skipReport") or "path" in rule or _LEFT_OUT.search(rule["id"]))


def _converted(rule: dict[str, Any]) -> dict[str, Any]:
    entropy = _LEAST_ENTROPY.search(rule.get("filter", ""))
    return {
        "name": rule["id"],
        "keywords": rule["keywords"],
        "regex": rule["regex"].replace(_ENDING, r"(?:\W|$)"),
        "least_entropy": float(entropy[1]) if entropy else 0,
    }


def main() -> None:
    rules = filter(_is_taken, tomllib.load(sys.stdin.buffer)["rules"])
    lines = ",\n".join(json.dumps(_converted(rule)) for rule in rules)
    Path(__file__).with_name("rules.json").write_text(f"[\n{lines}\n]\n", "utf-8")


if __name__ == "__main__":
    main()
