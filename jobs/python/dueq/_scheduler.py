import base64
import secrets
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime

from ._errors import Invalid
from ._wire import Fields, Length, encode, parse_time, plain, when

# The queue, kind and key of the job that a handler is running.
running_job: ContextVar[tuple[str, str, str] | None] = ContextVar("running_job", default=None)


@dataclass(frozen=True)
class Receipt:
    """The answer to scheduling a job."""

    status: str  # created, duplicate, replaced or gathered; or deferred, for a row of an outbox
    queue: str
    kind: str
    key: str
    due: datetime | None = None  # None if it is deferred, or the duplicate of a job that is done
    token: str | None = None  # tells this job from others with its key


@dataclass(frozen=True)
class Change:
    """What a cancel or a reschedule found."""

    found: bool = False  # the key had a job
    running: bool = False  # its handler had started: a cancel does not stop that, and a reschedule changes nothing
    deferred: bool = False  # it is a row of an outbox, so neither is known yet


class Scheduler(ABC):
    """The calls that change jobs, which both a client and an outbox have."""

    def schedule(
        self,
        kind: str,
        args: object = None,
        *,
        queue: str = "default",
        key: str | int | None = None,
        delay: Length | None = None,
        at: datetime | None = None,
        replace: bool = False,
        headers: Mapping[str, str] | None = None,
        max_attempts: int | None = None,
        timeout: Length | None = None,
        urgent: bool = False,
        start_by: datetime | None = None,
        start_within: Length | None = None,
        group: str | int | None = None,
        ordered: bool = False,
        skip_dead: bool = False,
        debounce: Length | None = None,
        debounce_most: Length | None = None,
        gather: bool = False,
        unique_for: Length | None = None,
        tags: Sequence[str] = (),
        after: str | None = None,
        after_timeout: Length | None = None,
    ) -> Receipt:
        """Schedules a job. If its key has a job already, that one is kept, unless replace is set.

        args is any value that JSON can hold, or bytes to store as they are. The options are the fields of a job in
        the HTTP API.
        """
        if key is None and (debounce is not None or unique_for is not None):
            raise Invalid("a job that is debounced or unique needs a key for later calls to find it by")
        if delay is not None and at is not None:
            raise Invalid("give delay or at, not both")
        if isinstance(tags, str):
            raise Invalid("tags is a list: write tags=[...]")
        job = ref(kind, secrets.token_hex(10) if key is None else key, queue)
        if not replace and debounce is None and running_job.get() == (queue, kind, job["key"]):
            raise Invalid("the handler schedules its own job's key, which is taken while it runs: "
                          "call job.again() instead, or give replace")
        reply = job | self._send("schedule", job | _payload(args) | {
            "in": delay, "at": at, "replace": replace, "headers": dict(headers) if headers else None,
            "max_attempts": max_attempts, "timeout": timeout, "urgent": urgent,
            "start_by": start_by, "start_within": start_within,
            "group": group, "ordered": ordered, "skip_dead": skip_dead,
            "debounce": debounce, "debounce_most": debounce_most, "gather": gather, "unique_for": unique_for,
            "tags": list(tags) or None, "after": after, "after_timeout": after_timeout,
        })
        due = parse_time(reply["due"]) if "due" in reply and "taken_until" not in reply else None
        return Receipt(reply["status"], reply["queue"], reply["kind"], reply["key"], due, reply.get("token"))

    def cancel(self, kind: str, key: str | int, *, queue: str | None = None, interrupt: bool = False) -> Change:
        """Removes a job, in any state. Without a queue it is looked for in all of them.

        interrupt also ends its handler, if that has started.
        """
        return _change_of(self._send("cancel", ref(kind, key, queue) | {"interrupt": interrupt}))

    def reschedule(
        self,
        kind: str,
        key: str | int,
        *,
        queue: str | None = None,
        delay: Length | None = None,
        at: datetime | None = None,
        force: bool = False,
    ) -> Change:
        """Gives a job a new time, with force even if it is running. A dead job is revived."""
        time = at if delay is None else delay
        if time is None or delay is not None and at is not None:
            raise Invalid("give the new time as one of delay and at")
        return _change_of(self._send("reschedule", ref(kind, key, queue) | when(time) | {"force": force}))

    def signal(self, kind: str, key: str | int, name: str, value: object = None, *, queue: str | None = None) -> str:
        """Sends a job a signal, and returns kept, duplicate, too_late or no_job; or deferred, in an outbox."""
        return str(self._send("signal", ref(kind, key, queue) | {"name": name} | _payload(value))["status"])

    @abstractmethod
    def _change(self, op: str, job: Fields) -> Fields:
        """Makes a change, given as a row of the outbox has it, and returns the answer as the HTTP API has it."""

    def _send(self, op: str, job: Fields) -> Fields:
        given = {name: plain(value) for name, value in job.items() if value is not None and value is not False}
        _json(given, "a name or an option")
        return self._change(op, given)


def ref(kind: str, key: str | int, queue: str | None) -> Fields:
    if key is None or "" in (kind, key, queue):
        raise Invalid("the kind, the key or the queue is empty")
    return {"queue": queue, "kind": kind, "key": str(key)}


def _payload(value: object) -> Fields:
    if isinstance(value, bytes):
        return {"payload_base64": base64.b64encode(value).decode()}
    return {} if value is None else {"payload": _json(value, "the value")}


def _json(value: object, what: str) -> str:
    try:
        return encode(value)
    except ValueError as error:
        raise Invalid(f"{what} cannot be written as JSON: {error}") from error


def _change_of(reply: Fields) -> Change:
    return Change(reply.get("found", False), reply.get("running", False), "status" in reply)
