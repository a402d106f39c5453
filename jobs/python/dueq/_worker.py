import sys
from collections.abc import Callable
from typing import TypeVar

from ._channel import Channel
from ._job import Job
from ._scheduler import running_job
from ._wire import Fields

Handler = TypeVar("Handler", bound=Callable[[Job], object])


class Worker:
    """Runs handlers, in a process that dueq has started as a resident command."""

    def __init__(self) -> None:
        self._handlers: dict[str, Callable[[Job], object]] = {}

    def handle(self, kind: str) -> Callable[[Handler], Handler]:
        """Registers a kind's handler. What it returns is the job's result, and what it raises fails the attempt."""
        def register(handler: Handler) -> Handler:
            if self._handlers.setdefault(kind, handler) is not handler:
                raise ValueError(f"the kind {kind} has two handlers")
            return handler
        return register

    def run(self) -> None:
        """Runs jobs until dueq has no more for this process."""
        channel = Channel()
        while line := channel.read():
            answer = self._answer(channel, line)
            sys.stdout.flush()  # or what a handler prints would reach the log only when the process exits
            try:
                channel.tell(answer)
            except ValueError as error:  # another attempt would only do the work again
                reason = f"the work is done, but its result cannot be written: {error}"
                channel.tell({"outcome": "dead", "error": reason})

    def _answer(self, channel: Channel, line: Fields) -> Fields:
        job = Job(channel, line)
        if job.kind not in self._handlers:
            return {"outcome": "put_off", "error": f"no handler for the kind {job.kind}"}
        running_job.set((job.queue, job.kind, job.key))
        try:
            return job._run(self._handlers[job.kind])
        finally:
            running_job.set(None)
