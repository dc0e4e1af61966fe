"""A client's connection, which ASGI hides: it drops what is sent to a client that has left."""

import asyncio
import socket

from starlette.types import Scope
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets import CloseCode, State

_UNSENT_BYTES = 1 << 16
_LINGER_SECONDS = 5


class Connection(H11Protocol):
    """On h11: httptools loses the body of a request that offers HTTP/2, as Java's client does."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {"transport": transport}
        # TLS would buffer half a megabyte, and on closing gives a slow client 30 s to take it.
        transport.set_write_buffer_limits(_UNSENT_BYTES)
        # Otherwise the system takes megabytes at once, and a reply would count as sent while the
        # client had seen little of it. Data in flight is not limited.
        if option := getattr(socket, "TCP_NOTSENT_LOWAT", None):  # Windows has none.
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, option, _UNSENT_BYTES)


class StreamConnection(WebSocketsSansIOProtocol):
    """Reads on for a moment after it has given up on a client that may still be sending.

    Closing a socket with unread data resets it, and the client may then never learn why.
    """

    def handle_parser_exception(self) -> None:
        if not self.close_sent:
            self._linger()

    def shutdown(self) -> None:
        if self.conn.state is not State.OPEN:
            return super().shutdown()
        self.conn.fail(CloseCode.SERVICE_RESTART)
        return self._linger()

    def _linger(self) -> None:
        assert self.conn.close_sent
        self.close_sent = self.disconnected = True
        self.queue.put_nowait({"type": "websocket.disconnect", "code": self.conn.close_sent.code})
        self.transport.write(b"".join(self.conn.data_to_send()))
        if self.transport.can_write_eof():  # TLS cannot.
            self.transport.write_eof()
        self.transport.resume_reading()
        self.close_timer = self.loop.call_later(_LINGER_SECONDS, self.transport.close)


def transport_of(scope: Scope) -> asyncio.Transport:
    transport: asyncio.Transport = scope["state"]["transport"]
    return transport
