"""From the event loop to a turn and back: read its request, run it on a thread, stream its text."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import StreamingResponse

from cli_chat.app.visitors import OnText, TooLargeError, VisitorError
from cli_chat.app.visitors.log import log
from cli_chat.core import limits
from cli_chat.core.errors import describe
from cli_chat.core.turn import Turn
from cli_chat.server.citations import Citations, Piece
from cli_chat.server.schema import ErrorDetail, Failure

T = TypeVar("T")
Admit = Callable[[], Callable[[OnText], Turn]]

FAILURE = Failure(ErrorDetail("The answer could not be finished. Try again."))
KEEP_ALIVE = b": keep-alive\n\n"
_KEEP_ALIVE_SECONDS = 15


async def read_bytes(request: Request) -> bytes:
    """Return a request's body, unless it is too large or too slow."""
    body = bytearray()
    try:
        async with asyncio.timeout(limits.REQUEST_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limits.REQUEST_BYTES:
                    raise TooLargeError(f"The request is over {limits.REQUEST_BYTES:,} bytes.")
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "The request did not arrive in time. Send it again.") from None
    return bytes(body)


async def read_body(request: Request, kind: type[T]) -> T:
    body = await read_bytes(request)
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise VisitorError(
            f"The body does not fit: {str(error)[:200]}. See /openapi.json."
        ) from None


class RunningTurn:
    """A turn on its thread. Its queue has no bound, so it ends whether or not anyone reads."""

    def __init__(self, citations: Citations) -> None:
        self._citations = citations
        self._loop = asyncio.get_running_loop()
        self._queue: asyncio.Queue[Piece | Turn | Exception] = asyncio.Queue()
        self._deadline = self._loop.time() + limits.SERVED_TURN_SECONDS
        self.turn: Turn | None = None
        """Set once `pieces` has ended, unless the turn failed."""

    def send(self, item: Piece | Turn | Exception) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._queue.put_nowait, item)

    def send_text(self, text: str, turn: Turn) -> None:
        self.send(self._citations.piece(text, turn))

    async def admitted(self) -> None:
        if isinstance(first := await self._queue.get(), Exception):
            raise first

    async def pieces(self) -> AsyncIterator[Piece]:
        """Yield the answer's text, and after a silence an empty piece to keep the line open."""
        while (left := self._deadline - self._loop.time()) > 0 or not self._queue.empty():
            try:
                async with asyncio.timeout(min(left, _KEEP_ALIVE_SECONDS)):
                    item = await self._queue.get()
            except TimeoutError:
                item = Piece("")
            if isinstance(item, Piece):
                yield item
                continue
            self.turn = item if isinstance(item, Turn) and item.status == "ok" else None
            return

    async def result(self) -> Turn:
        async for _ in self.pieces():
            pass
        if self.turn is None:
            raise HTTPException(502, FAILURE.error.message)
        return self.turn


class TurnPool:
    """Runs each turn on a thread, and refuses a message when too many are running."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._slots = threading.Semaphore(size)

    async def start(self, admit: Admit, citations: Citations) -> RunningTurn:
        """Start a turn. A refusal by `admit` is raised here, before any of the reply is sent."""
        if not self._slots.acquire(blocking=False):
            raise HTTPException(503, "The server is busy. Try again shortly.", {"Retry-After": "2"})
        running = RunningTurn(citations)
        threading.Thread(target=self._run, args=[admit, running], daemon=True).start()
        await running.admitted()
        return running

    def close(self) -> None:
        """Wait for the turns that are running, also those whose client has left.

        One that hangs past the time limit is abandoned.
        """
        deadline = time.monotonic() + limits.SERVED_TURN_SECONDS
        for _ in range(self._size):
            self._slots.acquire(timeout=max(deadline - time.monotonic(), 0))

    def _run(self, admit: Admit, running: RunningTurn) -> None:
        answer = None
        outcome: Turn | Exception
        try:
            answer = admit()
            running.send(Piece(""))
            outcome = answer(running.send_text)
        except Exception as error:
            if answer:
                log.warning("A turn failed. %s", describe(error))
            outcome = error
        finally:
            self._slots.release()
        running.send(outcome)


def sse(data: object, event: str | None = None) -> bytes:
    name = f"event: {event}\n".encode() if event else b""
    return b"%sdata: %s\n\n" % (name, msgspec.json.encode(data))


def sse_response(events: AsyncIterator[bytes]) -> StreamingResponse:
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(events, headers=headers, media_type="text/event-stream")
