"""A loopback relay that holds every chunk back, as a long link would. It has no limit on bandwidth."""

import asyncio
import threading
from contextlib import suppress


def delayed(port: int, round_trip: float, address: str = "127.0.0.1", listen: int = 0) -> int:
    """The port of a relay to `port` at `address`, which lasts as long as this process."""
    loop = asyncio.new_event_loop()

    async def carry(source, sink):
        with suppress(OSError):
            while chunk := await source.read(1 << 16):
                loop.call_later(round_trip / 2, sink.write, chunk)
        loop.call_later(round_trip / 2, sink.close)

    async def relay(near_reader, near_writer):
        await asyncio.sleep(round_trip)  # TCP's own handshake
        far_reader, far_writer = await asyncio.open_connection(address, port)
        await asyncio.gather(carry(near_reader, far_writer), carry(far_reader, near_writer))

    server = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", listen))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return server.sockets[0].getsockname()[1]
