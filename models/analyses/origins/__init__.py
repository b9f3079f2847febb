"""Where each value in a reply or in a tool call came from."""
