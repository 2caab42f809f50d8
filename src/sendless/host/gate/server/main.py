"""The gate's tools, as an MCP server."""

from collections.abc import Mapping
from socket import socket
from typing import Any

import anyio
import anyio.to_thread
from anyio.abc import SocketListener
from mcp import types
from mcp.server.lowlevel import Server

from sendless.host.common import systemd
from sendless.host.gate.config import HTTPS_SOCKET, GateConfig
from sendless.host.gate.dispatch import Gate
from sendless.host.gate.server import approvals, unix_socket

RECONCILE_SECONDS = 60


def mcp_server(gate: Gate) -> Server[Any]:
    tools = [
        types.Tool(name=tool.name, description=tool.guidance(gate.config), input_schema=tool.schema())
        for tool in gate.offered()
    ]

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(_context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        # A cancellation does not reach the thread, so a write that has begun is always seen through.
        result = await anyio.to_thread.run_sync(gate.call, params.name, params.arguments or {})
        return types.CallToolResult(content=[types.TextContent(text=result.text)], is_error=result.refused)

    return Server("sendless", version="1", on_list_tools=list_tools, on_call_tool=call_tool)


def run(config: GateConfig, listening: Mapping[str, socket]) -> None:
    anyio.run(_serve, Gate(config), listening)


async def _serve(gate: Gate, listening: Mapping[str, socket]) -> None:
    async def keep_reconciling() -> None:
        while True:
            await anyio.sleep(RECONCILE_SECONDS)
            await anyio.to_thread.run_sync(gate.reconcile)

    server = mcp_server(gate)
    agent = await SocketListener.from_socket(listening[systemd.MAIN_SOCKET])
    async with agent, anyio.create_task_group() as tasks:
        tasks.start_soon(keep_reconciling)
        if gate.config.remote:
            from sendless.host.gate.server import https  # no other gate loads the listener

            tasks.start_soon(https.serve, server, gate.config, listening[HTTPS_SOCKET], https.tls_context())
        approvals.start(gate, listening)
        systemd.notify()
        await unix_socket.serve(server, agent, gate.config.user)
