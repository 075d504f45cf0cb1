"""The MCP server, and the tools that work on any case."""
