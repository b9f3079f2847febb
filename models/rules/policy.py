"""Policies: the rules that give each block its source and tier, and the limits that a trace is held to."""

import re
import tomllib
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import tomli_w
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from inview.models.facts.errors import InviewError, first_problem
from inview.models.facts.taxonomy import Kind, PruningRule, Retention, Role, Severity, Shrink, Source, Tier
from inview.models.rules.registry import RULES

T = TypeVar("T")
OneOrMore = Annotated[tuple[T, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Action = Literal["read", "fetch", "search", "list", "write", "edit", "shell", "digest", "delegate", "none"]


class PolicyError(InviewError):
    pass


class _PolicyPart(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class SourcePolicy(_PolicyPart):
    origin: str | None = None
    tier: Tier | None = None
    retention: Retention | None = None
    pruning: PruningRule | None = None
    shrink: Shrink | None = None


class Rule(_PolicyPart):
    """A rule of classification. It applies to a block that meets every condition given."""

    id: str | None = None
    kind: OneOrMore[Kind] = ()
    role: OneOrMore[Role] = ()
    tool: OneOrMore[str] = ()
    action: OneOrMore[Action] = ()
    failed: bool | None = None
    pattern: re.Pattern[str] | None = None
    source: Source
    tier: Tier | Literal["inherit"] | None = None
    shrink: Shrink | None = None


class ToolPolicy(_PolicyPart):
    """What a tool does with the artifacts that it is given."""

    name: OneOrMore[str]
    action: Action


class Limits(_PolicyPart):
    peak_tokens: Annotated[int, Field(gt=0, strict=True)] | None = None
    share: dict[Source, Annotated[float, Field(ge=0, le=1, strict=True)]] = {}
    price_usd: Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)] | None = None
    calls: Annotated[int, Field(gt=0, strict=True)] | None = None


class GatePolicy(_PolicyPart):
    accept_partial: Annotated[bool, Field(strict=True)] = False
    """Whether a log that can be judged only in part may pass."""


class Policy(_PolicyPart):
    version: Literal[1] = 1
    sources: dict[Source, SourcePolicy] = {}
    tools: tuple[ToolPolicy, ...] = ()
    rules: tuple[Rule, ...] = ()
    limits: Limits = Limits()
    gate: GatePolicy = GatePolicy()
    severity: dict[str, Literal[Severity, "off"]] = {}
    """By a finding's rule, or by a shell-style pattern for several."""

    @field_validator("severity", mode="before")
    @classmethod
    def _flatten_and_check(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        # TOML reads an unquoted claim.unread as a table within a table.
        flat: dict[str, Any] = {}
        for key, value in table.items():
            if isinstance(value, dict):
                flat |= {f"{key}.{name}": severity for name, severity in value.items()}
            else:
                flat[key] = value
        for pattern in flat:
            if not any(fnmatchcase(rule, pattern) for rule in RULES):
                raise ValueError(f"{pattern} names no rule")
        return flat

    def names(self, rule: str) -> bool:
        """Whether it sets the rule's severity. That also asks for what is by default only a fact, and no finding."""
        return any(fnmatchcase(rule, pattern) for pattern in self.severity)

    def severity_of(self, rule: str, default: Severity | None = None) -> Literal[Severity, "off"]:
        """The rule's own entry decides, else the longest pattern that fits it, else `default` or the registry."""
        fitting = [pattern for pattern in self.severity if fnmatchcase(rule, pattern)]
        best = max(fitting, key=lambda pattern: (pattern == rule, len(pattern)), default=None)
        return self.severity[best] if best else default or RULES[rule].severity


def in_force(policy: Policy) -> Policy:
    """The user's policy laid over the default one."""
    default = default_policy()
    sources = {
        name: source.model_copy(update=policy.sources.get(name, SourcePolicy()).model_dump(exclude_none=True))
        for name, source in default.sources.items()
    }
    tools = tuple(dict.fromkeys(policy.tools + default.tools))
    rules = tuple(dict.fromkeys(policy.rules + default.rules))
    return policy.model_copy(update={"sources": sources, "tools": tools, "rules": rules})


def as_toml(policy: Policy) -> str:
    return tomli_w.dumps({"version": policy.version, **policy.model_dump(mode="json", exclude_defaults=True)})


@lru_cache(maxsize=2**12)
def names_tool(patterns: tuple[str, ...], tool: str) -> bool:
    """Whether a shell-style pattern fits the tool's name, with or without its server's prefix. Case is ignored."""
    names = {tool.lower(), re.split(r"__|\.", tool.lower())[-1]}
    return any(fnmatchcase(name, pattern.lower()) for pattern in patterns for name in names)


def load_policy(path: Path) -> Policy:
    try:
        return Policy.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise PolicyError(f"{path}: {error.strerror}") from None
    except ValidationError as error:
        raise PolicyError(f"{path}: {first_problem(error)}") from None
    except ValueError as error:
        raise PolicyError(f"{path}: not TOML in UTF-8: {error}") from None


@cache
def default_policy() -> Policy:
    return Policy.model_validate(
        tomllib.loads((files("inview.models.rules") / "default_policy.toml").read_text("utf-8"))
    )
