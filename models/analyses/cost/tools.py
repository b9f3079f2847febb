"""What each tool and each MCP server put in the context, and what it cost to carry."""

from dataclasses import dataclass, field

from inview.models.context.reconstruction import Reconstruction


@dataclass(slots=True)
class ToolCost:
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

    @property
    def server(self) -> str | None:
        return self.name.split("__")[1] if self.name.startswith("mcp__") else None


def tool_costs(facts: Reconstruction) -> list[ToolCost]:
    """The costliest first."""
    tools: dict[str, ToolCost] = {}
    for number in sorted(facts.first_step_by_block):
        block, call = facts.trace.blocks[number], facts.tool_calls.get(number)
        name = block.tool if block.kind == "tool_definition" else call.tool if call and block.kind != "reply" else None
        if name:
            tool, size = tools.setdefault(name, ToolCost(name)), facts.size(number)
            carried = size * facts.residency.calls_holding(number)
            tool.blocks.append(number)
            tool.carried += carried
            if block.kind == "tool_definition":
                tool.schema, tool.schema_carried = size, tool.schema_carried + carried
            elif block.kind == "tool_call":
                tool.arguments += size
            else:
                tool.results += size
    for tool in tools.values():
        tool.calls = len({facts.tool_calls[number].block for number in tool.blocks if number in facts.tool_calls})
    return sorted(tools.values(), key=lambda tool: -tool.carried)


def by_server(tools: list[ToolCost]) -> list[ToolCost]:
    servers: dict[str, ToolCost] = {}
    for tool in tools:
        if tool.server:
            total = servers.setdefault(tool.server, ToolCost(tool.server))
            total.schema = total.schema if tool.schema is None else (total.schema or 0) + tool.schema
            for name in ("calls", "arguments", "results", "schema_carried", "carried", "blocks"):
                setattr(total, name, getattr(total, name) + getattr(tool, name))
    return list(servers.values())
