"""Decides which upstreams the proxy serves, and the settings that point an agent at them."""

import json
import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from inview.models.facts.errors import InviewError

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True, slots=True)
class _Provider:
    url: str
    variables: tuple[str, ...]
    """The variables from which SDKs and frameworks take its address."""


_OPENAI = _Provider("https://api.openai.com/v1", ("OPENAI_BASE_URL", "OPENAI_API_BASE"))
_ANTHROPIC = _Provider("https://api.anthropic.com", ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"))
_GEMINI = _Provider("https://generativelanguage.googleapis.com", ("GOOGLE_GEMINI_BASE_URL",))
_CHATGPT = "https://chatgpt.com/backend-api/codex"
# Claude Code turns these off when its address is not Anthropic's own.
_OFF_BEHIND_A_PROXY = {"ENABLE_TOOL_SEARCH": "true", "CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING": "1"}
_NAMED_UPSTREAM = re.compile(r"([A-Za-z_]\w*)=(.*)", re.ASCII)
_DOTENV_NAME = re.compile(r"^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Route:
    """One upstream. The proxy serves it below `/name`."""

    name: str
    url: str
    chatgpt_url: str | None = None
    """Where a request goes instead if it is signed in with ChatGPT."""
    falls_back_to_post: bool = False
    """Its client tries a WebSocket first, and sends a request that can be recorded if that is declined."""


@dataclass
class RoutePlan:
    """The routes, and what to tell an agent so that it uses them."""

    routes: list[Route] = field(default_factory=list)
    variables: dict[str, Route] = field(default_factory=dict)
    codex_keys: dict[str, Route] = field(default_factory=dict)
    """Codex takes its address from its configuration, and not from a variable."""
    other_variables: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def settings(self, proxy_url: str) -> dict[str, str]:
        """The environment variables to set."""
        return {name: f"{proxy_url}/{route.name}" for name, route in self.variables.items()} | self.other_variables

    def codex_options(self, proxy_url: str) -> list[str]:
        options = []
        for key, route in self.codex_keys.items():
            options += ["-c", f"{key}={json.dumps(f'{proxy_url}/{route.name}')}"]
        return options

    def add_variable(self, variable: str, url: str) -> None:
        url = _checked(url, variable)
        route = next((route for route in self.routes if route.url == url), None)
        if route is None:
            route = Route(variable.lower().removesuffix("_base_url"), url)
            self.routes.append(route)
        self.variables[variable] = route

    def add_codex_key(self, key: str, url: str, chatgpt_url: str | None = None) -> None:
        route = Route(f"codex-{len(self.codex_keys) + 1}", _checked(url, key), chatgpt_url, falls_back_to_post=True)
        self.routes.append(route)
        self.codex_keys[key] = route


def plan_routes(upstreams: Sequence[str], environment: Mapping[str, str], *, for_codex: bool = False) -> RoutePlan:
    """Each upstream is a URL for all the providers, or VARIABLE=URL for one.

    A provider that is not named keeps the address that the agent would have used.
    """
    named = _named_upstreams(upstreams)
    plan = RoutePlan()
    in_dotenv = _dotenv_names()
    for provider in (_OPENAI, _ANTHROPIC, _GEMINI):
        chosen = _first_value(named, provider)
        inherited = _first_value(environment, provider)
        hidden = in_dotenv.intersection(provider.variables)
        if hidden and not (chosen or inherited):
            # Setting the variable would overrule the file, and send that upstream's key to the provider.
            variable = min(hidden)
            advice = f"add --upstream {variable}=URL"
            plan.warnings.append(f"a .env file sets {variable}, so its calls are not recorded: {advice}")
            continue
        for variable in provider.variables:
            plan.add_variable(variable, chosen or environment.get(variable) or inherited or provider.url)
    for variable, url in named.items():
        plan.add_variable(variable, url)
    if for_codex:
        _add_codex(plan, _first_value(named, _OPENAI), environment)
    own_address = environment.get("ANTHROPIC_BASE_URL") or _ANTHROPIC.url
    if "ANTHROPIC_BASE_URL" in plan.variables and own_address.rstrip("/") == _ANTHROPIC.url:
        plan.other_variables |= {name: on for name, on in _OFF_BEHIND_A_PROXY.items() if name not in environment}
    plan.other_variables |= _loopback_exemption(environment)
    return plan


def is_codex(command: Sequence[str]) -> bool:
    return bool(command) and Path(command[0]).stem == "codex"


def _named_upstreams(upstreams: Sequence[str]) -> dict[str, str]:
    """The URL for each variable."""
    named = {}
    for_all = []
    for upstream in upstreams:
        if found := _NAMED_UPSTREAM.fullmatch(upstream):
            named[found[1]] = _checked(found[2], "--upstream")
        else:
            for_all.append(_checked(upstream, "--upstream"))
    if len(for_all) > 1:
        raise InviewError("--upstream: to name several, give each as VARIABLE=URL")
    for url in for_all:
        # OpenAI's SDK wants the API's version in its address, and the others add theirs.
        defaults = {
            _OPENAI: url if urlsplit(url).path else f"{url}/v1",
            _ANTHROPIC: url.removesuffix("/v1"),
            _GEMINI: url.removesuffix("/v1").removesuffix("/v1beta"),
        }
        for provider, address in defaults.items():
            if not _first_value(named, provider):
                named[provider.variables[0]] = address
    return named


def _first_value(values: Mapping[str, str], provider: _Provider) -> str | None:
    return next((values[name] for name in provider.variables if values.get(name)), None)


def _checked(url: str, setting: str) -> str:
    """The URL without its last slash. A refusal does not quote it, since it can hold a password."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.username or parts.query or parts.fragment:
            raise InviewError(f"{setting}: give the address without a user, a password or a query")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in url:
            return url.rstrip("/")
    raise InviewError(f"{setting}: not an address such as https://api.example.com/v1")


def _dotenv_names() -> set[str]:
    """The variables that are set in the files where dotenv libraries and Gemini CLI look. No value is kept."""
    folders = (Path.cwd(), *Path.cwd().parents, Path.home())
    files = (folder / name for folder in folders for name in (".env", ".gemini/.env"))
    return {name for file in files for name in _DOTENV_NAME.findall(_text_of(file))}


def _text_of(path: Path) -> str:
    try:
        # It can be a pipe from a password manager.
        return path.read_text(errors="replace") if path.is_file() else ""
    except OSError:
        return ""


def _add_codex(plan: RoutePlan, chosen: str | None, environment: Mapping[str, str]) -> None:
    """A chosen upstream takes the place of each one in Codex's configuration."""
    home = Path(environment.get("CODEX_HOME") or Path.home() / ".codex")
    # Which of these applies is for Codex to say, and an option would overrule them all.
    layers = (*sorted(home.glob("*config.toml")), *sorted(Path("/etc/codex").glob("*config.toml")))
    other = next((file for file in layers if file != home / "config.toml" and "base_url" in _text_of(file)), None)
    if other and not chosen:
        plan.warnings.append(f"{other} sets an address, so Codex is not recorded: add --upstream URL")
        return
    try:
        configuration = tomllib.loads(_text_of(home / "config.toml"))
    except ValueError:
        configuration = {}
    if url := chosen or configuration.get("openai_base_url"):
        plan.add_codex_key("openai_base_url", str(url))
    else:
        plan.add_codex_key("openai_base_url", _OPENAI.url, _CHATGPT)
    providers = configuration.get("model_providers")
    for name, provider in providers.items() if isinstance(providers, dict) else ():
        if isinstance(provider, dict) and provider.get("base_url"):
            try:
                plan.add_codex_key(f"model_providers.{name}.base_url", chosen or str(provider["base_url"]))
            except InviewError as error:
                plan.warnings.append(f"{error}; its calls are not recorded")


def _loopback_exemption(environment: Mapping[str, str]) -> dict[str, str]:
    """What keeps an agent from sending its calls for this machine to the network's own proxy."""
    if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in environment):
        return {}
    exempt = environment.get("no_proxy") or environment.get("NO_PROXY") or ""
    if exempt == "*":
        return {}
    return dict.fromkeys(("NO_PROXY", "no_proxy"), f"{exempt},{LOOPBACK}".lstrip(","))
