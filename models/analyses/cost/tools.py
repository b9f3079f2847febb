"""What each tool and each MCP server put in the context, and what it cost to carry."""

import json
from dataclasses import dataclass, field

from inview.models.analyses.cost.carried import carried_tokens
from inview.models.context.reconstruction import Reconstruction


@dataclass(slots=True)
class ToolCost:
    """The tokens of one tool, or of one MCP server's tools together."""

    name: str
    calls: int = 0
    schema: int | None = None
    """None when the log does not hold its definition."""
    arguments: int = 0
    results: int = 0
    schema_carried: int = 0
    carried: int = 0
    """The sum, over all calls' inputs, of its schema, arguments and results."""
    blocks: list[int] = field(default_factory=list)
    members: set[str] = field(default_factory=set)
    """The tools that its definition lists, if it is a namespace."""

    @property
    def server(self) -> str | None:
        return self.name.split("__")[1] if self.name.startswith("mcp__") else None


def tool_costs(facts: Reconstruction) -> list[ToolCost]:
    """The cost of each tool, the costliest first."""
    tools: dict[str, ToolCost] = {}
    for number in sorted(facts.first_step_by_block):
        name = _tool_of(facts, number)
        if not name:
            continue
        tool = tools.setdefault(name, ToolCost(name))
        kind = facts.trace.blocks[number].kind
        carried = carried_tokens(facts, number)
        tool.blocks.append(number)
        tool.carried += carried
        if kind == "tool_definition":
            tool.schema = facts.size(number)
            tool.schema_carried += carried
            tool.members |= _members(facts.trace.blocks[number].text)
        elif kind == "tool_call":
            tool.arguments += facts.size(number)
        else:
            tool.results += facts.size(number)
    for tool in tools.values():
        tool.calls = len({facts.tool_calls[number].block for number in tool.blocks if number in facts.tool_calls})
    return sorted(tools.values(), key=lambda tool: -tool.carried)


def _tool_of(facts: Reconstruction, number: int) -> str | None:
    block = facts.trace.blocks[number]
    if block.kind == "tool_definition":
        return block.tool
    call = facts.tool_calls.get(number)
    return call.tool if call and block.kind != "reply" else None


def never_called(tools: list[ToolCost]) -> list[ToolCost]:
    """The tools that could be left out. A namespace is used when a tool in it is, under its own or its full name."""
    called = {tool.name for tool in tools if tool.calls}
    return [tool for tool in tools if not tool.calls and not called & _names_in_calls(tool)]


def _names_in_calls(tool: ToolCost) -> set[str]:
    prefixes = ("", tool.name, f"{tool.name}.", f"{tool.name}__")
    return {prefix + member for prefix in prefixes for member in tool.members}


def _members(definition: str) -> set[str]:
    try:
        return {member["name"] for member in json.loads(definition)["tools"]}
    except (ValueError, LookupError, TypeError, RecursionError):
        return set()


def total_of(name: str, tools: list[ToolCost]) -> ToolCost:
    schemas = [tool.schema for tool in tools if tool.schema is not None]
    return ToolCost(
        name,
        calls=sum(tool.calls for tool in tools),
        schema=sum(schemas) if schemas else None,
        arguments=sum(tool.arguments for tool in tools),
        results=sum(tool.results for tool in tools),
        schema_carried=sum(tool.schema_carried for tool in tools),
        carried=sum(tool.carried for tool in tools),
        blocks=[number for tool in tools for number in tool.blocks],
    )


def by_server(tools: list[ToolCost]) -> list[ToolCost]:
    servers: dict[str, list[ToolCost]] = {}
    for tool in tools:
        if tool.server:
            servers.setdefault(tool.server, []).append(tool)
    return [total_of(server, members) for server, members in servers.items()]
