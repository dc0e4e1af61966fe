"""One request for images, from its first byte to its reply's last."""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import closing, suppress

from fastapi import HTTPException, Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from deglare.app.files import check_size, probe
from deglare.app.memory import memory_needed
from deglare.app.service.admission import Ticket
from deglare.app.service.pace import MIN_BYTES_PER_SECOND, paced
from deglare.app.service.problems import UnavailableError, mention
from deglare.app.service.queries import Order
from deglare.app.service.replies import TIMING_HEADER, Reply
from deglare.app.service.service import Service
from deglare.app.service.uploads import Upload, open_body
from deglare.pipelines.options import InputError

_SLICE = 1 << 20


async def exchange(service: Service, request: Request, order: Order) -> Response:
    _refuse_repeated_options(request)
    if service.health.warm and (reason := service.health.why_dead()):
        raise UnavailableError(reason, retry_after=30)
    with service.admission.ticket(int(request.headers.get("content-length", 0))) as ticket:
        upload = await _receive(service, request, ticket)
        reply = await _while_connected(request, _make_reply(service, upload, order))
    return _PacedResponse(service, reply)


def _refuse_repeated_options(request: Request) -> None:
    query = request.query_params
    for name in query:
        if name != "outputs" and len(set(query.getlist(name))) > 1:
            raise InputError(f"Query parameter{mention(name)} has several values. Give one.")


async def _receive(service: Service, request: Request, ticket: Ticket) -> Upload:
    with closing(open_body(request.headers)) as body:
        try:
            async with paced(service.settings.transfer_timeout) as ticket.pace:
                async for chunk in request.stream():
                    ticket.pace.moved(len(chunk))
                    service.admission.charge(ticket, len(chunk))
                    body.write(chunk)
        except TimeoutError:
            raise HTTPException(
                408,
                f"The upload stalled. Send it again, at {MIN_BYTES_PER_SECOND // 1000} kB/s or "
                "more.",
            ) from None
        ticket.pace = None
        return body.finish()


async def _make_reply(service: Service, upload: Upload, order: Order) -> Reply:
    # Not on a worker: a file that is too large must hear so without waiting in the queue.
    header = await asyncio.to_thread(probe, upload.image, media_type=upload.media_type)
    check_size(header, max_pixels=service.engine.max_pixels)
    one_frame = order.options.frame is not None
    memory = memory_needed(header, outputs=len(order.outputs), one_frame=one_frame)
    arrived = time.perf_counter()
    async with service.admission.turn(memory):
        waited = time.perf_counter() - arrived
        service.metrics.stage_seconds.labels("queue").observe(waited)
        reply = await service.engine.run(upload, order)
    reply.headers[TIMING_HEADER] += f", queue;dur={waited * 1000:.2f}"
    return reply


async def _while_connected(request: Request, making: Coroutine[None, None, Reply]) -> Reply:
    """Drop the work if the client leaves. After the body, that is all a client can say."""
    work = asyncio.create_task(making)
    leaving = asyncio.ensure_future(request.receive())
    leaving.add_done_callback(lambda _: work.cancel())
    try:
        return await work
    except asyncio.CancelledError:
        if leaving.done():
            raise ClientDisconnect from None
        raise
    finally:
        leaving.cancel()


class _PacedResponse(Response):
    """Keeps the reply's memory on the books until it is sent, and leaves a client that stalls."""

    def __init__(self, service: Service, reply: Reply) -> None:
        super().__init__(headers=reply.headers | {"Content-Length": str(reply.size)})
        self._service = service
        self._reply = reply

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        with self._service.admission.holding(self._reply.size), suppress(TimeoutError):
            async with paced(self._service.settings.transfer_timeout) as pace:
                # The server buffers whatever it is given, and waits only before the next send.
                for piece in self._reply.pieces:
                    for start in range(0, len(piece), _SLICE):
                        body = piece[start : start + _SLICE]
                        await send({"type": "http.response.body", "body": body, "more_body": True})
                        pace.moved(len(body))
                await send({"type": "http.response.body"})
