"""An MCP server over stdio. The MCP SDK traces it, and its spans join the caller's recording."""

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from recorder.exporter import install_tracer_provider


def count_stock(sku: str) -> str:
    """Count stock."""
    return f"12 of {sku} in stock"


def reorder_item(sku: str) -> str:
    """Reorder an item."""
    raise ToolError("supplier portal timed out")


if __name__ == "__main__":
    install_tracer_provider()
    server = MCPServer("warehouse", log_level="CRITICAL")
    server.add_tool(count_stock)
    server.add_tool(reorder_item)
    server.run()
