"""The MCP server: read-only tools with which a coding agent looks into traces."""
