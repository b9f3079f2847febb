"""Passes a WebSocket through, unrecorded."""

import asyncio
from contextlib import suppress
from typing import Any

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

_NORMAL_CLOSURE = 1000


async def relay_socket(
    request: web.BaseRequest, session: aiohttp.ClientSession, target: URL, headers: CIMultiDict[str], proxy: str | None
) -> web.StreamResponse:
    offered = [name.strip() for name in headers.get("Sec-WebSocket-Protocol", "").split(",") if name.strip()]
    own = [(name, value) for name, value in headers.items() if not name.lower().startswith("sec-websocket-")]
    try:
        upstream = await session.ws_connect(target, headers=own, protocols=offered, proxy=proxy, max_msg_size=0)
    except aiohttp.WSServerHandshakeError as refusal:
        return web.Response(status=refusal.status)
    async with upstream:
        agent = web.WebSocketResponse(protocols=[upstream.protocol] if upstream.protocol else [], max_msg_size=0)
        await agent.prepare(request)
        await asyncio.gather(_copy(agent, upstream), _copy(upstream, agent))
    return agent


async def _copy(source: Any, sink: Any) -> None:
    with suppress(ConnectionError):
        async for message in source:
            if message.type == aiohttp.WSMsgType.TEXT:
                await sink.send_str(message.data)
            elif message.type == aiohttp.WSMsgType.BINARY:
                await sink.send_bytes(message.data)
    await sink.close(code=source.close_code or _NORMAL_CLOSURE)
