"""Plain and async code calling each other, under a deadline.

The threads are daemons, unlike an executor's: a call that hangs is left behind at its deadline,
and neither holds up other trials nor keeps the process alive.
"""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from rewyn_policy.errors import ServiceError

T = TypeVar("T")

_idle: list["SimpleQueue[Callable[[], Callable[[], None]]]"] = []


def _serve(jobs: "SimpleQueue[Callable[[], Callable[[], None]]]") -> None:
    while True:
        deliver = jobs.get()()
        _idle.append(jobs)  # first, so that the caller's next job finds this thread free
        with suppress(RuntimeError):  # the loop has closed: nobody waits any more
            deliver()
        del deliver


async def in_thread(function: Callable[[], T]) -> T:
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    future: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()

    def settle(outcome: tuple[Any, BaseException | None]) -> None:
        if not future.done():
            future.set_result(outcome)

    def job() -> Callable[[], Any]:
        outcome: tuple[Any, BaseException | None]
        try:
            outcome = context.run(function), None
        except BaseException as error:
            outcome = None, error
        return lambda: loop.call_soon_threadsafe(settle, outcome)

    try:
        jobs = _idle.pop()
    except IndexError:
        jobs = SimpleQueue()
        Thread(target=_serve, args=(jobs,), daemon=True).start()
    jobs.put(job)
    result: T
    result, error = await future
    if error:
        raise error
    return result


async def invoke(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call a user's function, plain or async, without blocking other trials."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments, **options)
    result = await in_thread(lambda: function(*arguments, **options))
    return await result if inspect.isawaitable(result) else result


async def within(seconds: float, work: Awaitable[T]) -> T:
    deadline = asyncio.timeout(seconds)
    try:
        async with deadline:
            return await work
    except TimeoutError:
        if not deadline.expired():
            raise
        raise ServiceError(f"timed out after {seconds:g}s; --timeout sets the deadline") from None


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run async work from plain code, even where a loop is already running, as in a notebook."""
    if not _in_loop():
        return asyncio.run(work)
    with ThreadPoolExecutor(1) as other:
        return other.submit(contextvars.copy_context().run, asyncio.run, work).result()


def _in_loop() -> bool:
    try:
        return asyncio.get_running_loop() is not None
    except RuntimeError:
        return False
