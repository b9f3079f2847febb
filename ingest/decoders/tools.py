"""Tools' definitions, and changes to them in the middle of a conversation. No credential goes further than this."""

from collections.abc import Iterator
from typing import Any

from inview.ingest.decoders.parts import Part
from inview.ingest.files.records import Json, as_text

# A hosted tool's settings carry these. They go to the tool's server, never to the model. In lower case, without "_".
_CREDENTIALS = {
    *("authorization", "authorizationtoken", "headers", "extraheaders", "serverurl", "domainsecrets"),
    *("apikey", "apiauth", "authconfig", "streamablehttptransport"),
}
# Inside these, the same words are the names of a tool's arguments.
_SCHEMAS = {"parameters", "properties", "inputs", "inputschema", "inputexamples", "args", "arguments"}
_DEFAULT_NAMESPACE = "functions"


def definition_parts(tools: Any, *, preamble: bool = True, deferred: bool = False) -> list[Part]:
    """The tools' schemas. A deferred tool reaches the model only once a search has found it: pass `deferred` then."""
    parts: list[Part] = []
    for tool in tools or ():
        if deferred or not is_deferred(tool):
            parts += _definitions(without_credentials(tool), deferred)
    if parts and preamble:
        parts.insert(0, Part("tool_preamble", "system", label="the provider's instructions for tool use"))
    return parts


def change_parts(change: Json) -> list[Part]:
    """Anthropic's `tool_addition` or `tool_removal`. A removed tool's schema stays where it was, in the history."""
    tool = change["tool"]
    if change["type"] == "tool_removal":
        return [_notice("tool_removal", tool)]
    if "definition" in tool:
        return definition_parts([tool["definition"]], preamble=False, deferred=True)
    if tool["type"] == "tool_reference":
        return [Part("tool_listing", "system", tool["name"], "tool_reference", opaque=True)]
    return [_notice("tool_addition", tool)]


def update_parts(update: Json) -> list[Part]:
    """The `tools` of OpenAI's `configuration_update`."""
    parts: list[Part] = []
    for entry in update.get("add") or update.get("replace") or ():
        if "definition" in entry:
            parts += definition_parts([entry["definition"]], preamble=False)
        else:
            parts.append(_notice("tool_addition", entry))
    return parts + [_notice("tool_removal", reference) for reference in update.get("remove") or ()]


def is_deferred(tool: Json) -> bool:
    return bool(tool.get("defer_loading") or tool.get("deferLoading"))


def tool_name(tool: Json) -> str:
    name = as_text((tool.get("function") or tool.get("custom") or tool).get("name") or tool.get("type"))
    return qualified_name(tool.get("namespace"), name)


def qualified_name(namespace: Any, name: str) -> str:
    """The one name that a tool has in its definition and in its calls."""
    if not namespace or namespace == _DEFAULT_NAMESPACE:
        return name
    return f"{namespace}__{name.lstrip('_')}"


def without_credentials(value: Any) -> Any:
    """A tool's entry, or anything that may hold one, without the keys and headers in it."""
    if isinstance(value, list):
        return [without_credentials(member) for member in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, inner in value.items():
        word = str(key).lower().replace("_", "")
        if word in _SCHEMAS:
            kept[key] = inner
        elif word not in _CREDENTIALS:
            kept[key] = without_credentials(inner)
    return kept


def _definitions(tool: Json, deferred: bool) -> Iterator[Part]:
    """One part, or one for each tool of a namespace. The first of those has the namespace's own words around it.

    A namespace that a search found stays whole, as one result: calls' ids are made from it.
    """
    schema = {key: value for key, value in tool.items() if key != "cache_control"}
    if isinstance(tool.get("tools"), list):
        schema["tools"] = [inner for inner in tool["tools"] if deferred or not is_deferred(inner)]
    if deferred or tool.get("type") != "namespace" or not schema.get("tools"):
        yield Part("tool_definition", "system", as_text(schema), tool=tool_name(tool))
        return
    for position, inner in enumerate(schema["tools"]):
        shown = schema | {"tools": [inner]} if position == 0 else inner
        name = qualified_name(tool.get("name"), tool_name(inner))
        yield Part("tool_definition", "system", as_text(shown), tool=name)


def _notice(label: str, reference: Json) -> Part:
    return Part("tool_listing", "system", as_text(without_credentials(reference)), label, wrapped=True)
