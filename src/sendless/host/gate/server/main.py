"""Serves the gate's tools over MCP, and starts its background work."""

import sys
import time
from collections.abc import Mapping
from functools import partial
from socket import socket
from typing import Any

import anyio
import anyio.to_thread
from anyio.abc import SocketListener
from mcp import types
from mcp.server.lowlevel import Server

from sendless.host.common import systemd
from sendless.host.common.serving import start_vital_thread
from sendless.host.gate import egress_refusals
from sendless.host.gate.config import HTTPS_SOCKET, REFUSALS_SOCKET, REVIEW_SOCKET, TLS_CREDENTIAL, GateConfig
from sendless.host.gate.dispatch import Gate
from sendless.host.gate.server import notifications, unix_socket
from sendless.host.gate.server.approvals import ApprovalServer
from sendless.host.gate.tools.declaration import Tool

RECONCILE_INTERVAL = 60
SPARE_THREADS = 8  # for refusals and for file transfers


def mcp_server(gate: Gate) -> Server[Any]:
    tools = [_describe(tool, gate.config) for tool in gate.offered.values()]

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(_context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        # A cancellation does not reach the thread, so a write that has begun always completes.
        result = await anyio.to_thread.run_sync(gate.call, params.name, params.arguments or {})
        content: list[types.ContentBlock] = [types.TextContent(text=result.text)]
        if picture := result.picture:
            content.append(types.ImageContent(data=picture.base64, mime_type=picture.mime_type))
        return types.CallToolResult(content=content, is_error=result.refused)

    return Server("sendless", version="1", on_list_tools=list_tools, on_call_tool=call_tool)


def _describe(tool: Tool, config: GateConfig) -> types.Tool:
    hints = types.ToolAnnotations(**{f"{name}_hint": value for name, value in tool.hints._asdict().items()})
    description = tool.description(config)
    return types.Tool(name=tool.name, description=description, input_schema=tool.schema(), annotations=hints)


def run(config: GateConfig, listening: Mapping[str, socket]) -> None:
    # By default a thread that talks to the renderer waits 5 ms at each step for one that parses mail.
    sys.setswitchinterval(0.0002)
    anyio.run(_serve, Gate(config), listening)


async def _serve(gate: Gate, listening: Mapping[str, socket]) -> None:
    """A task can end only by raising, which ends the others and the process."""
    # A thread for each call that the limits admit, so that none waits unseen while its minute passes.
    threads = anyio.to_thread.current_default_thread_limiter()
    threads.total_tokens = 2 * gate.config.policy.limits.concurrent_calls + SPARE_THREADS
    server = mcp_server(gate)
    agent = await SocketListener.from_socket(listening[systemd.MAIN_SOCKET])
    async with agent, anyio.create_task_group() as tasks:
        start_vital_thread("reconciling", partial(_reconcile_forever, gate))
        if gate.config.remote:
            # A local agent's gate needs neither.
            from sendless.host.common import web_server
            from sendless.host.gate.server import https

            tls = web_server.tls_context(TLS_CREDENTIAL)
            tasks.start_soon(https.serve, server, gate.config, listening[HTTPS_SOCKET], tls)
        if REVIEW_SOCKET in listening:
            start_vital_thread("approvals", partial(ApprovalServer(gate).serve, listening[REVIEW_SOCKET]))
        if user := gate.config.egress_user:
            refusals = partial(egress_refusals.serve, listening[REFUSALS_SOCKET], user, gate.log)
            start_vital_thread("egress refusals", refusals)
        if gate.config.review.notify_socket or gate.config.review.chat_socket:
            start_vital_thread("notifying", partial(notifications.deliver_forever, gate.config, gate.ledger))
        systemd.notify()
        await unix_socket.serve(server, agent, gate.config.user)


def _reconcile_forever(gate: Gate) -> None:
    while True:
        time.sleep(RECONCILE_INTERVAL)
        gate.reconcile()
