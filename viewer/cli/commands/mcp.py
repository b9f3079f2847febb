"""Serves traces to a coding agent."""

import sys
from importlib.util import find_spec

from inview.viewer.cli.commands.options import NoMask, PolicyPath, StorePath


def mcp(store: StorePath = None, policy: PolicyPath = None, no_mask: NoMask = False) -> None:
    """Let a coding agent read the store and local logs, as an MCP server on standard input and output."""
    from inview.models.facts.errors import InviewError

    # Version 1 of the SDK has no `mcpserver`.
    if not (find_spec("mcp") and find_spec("mcp.server.mcpserver")):
        raise InviewError("mcp needs version 2 of the MCP SDK: in inview's folder, run pip install '.[mcp]'")

    from inview.viewer.cli import terminal
    from inview.viewer.cli.workspace import Workspace
    from inview.viewer.mcp.server import TraceServer

    workspace = Workspace(store, policy)
    server = TraceServer(workspace.store, workspace.policy, masked=not no_mask)
    if sys.stdin.isatty():
        terminal.warn("Waiting for an MCP client. To add one: claude mcp add inview -- inview mcp (or codex mcp add)")
    server.run()
