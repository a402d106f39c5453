import asyncio
import inspect
import traceback
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import NoReturn

from ._channel import Channel
from ._wire import Fields, Json, Length, decode, encode, parse_time, payload_of, plain, when


class Halt(BaseException):
    """Leaves a handler whose outcome is decided. It is no Exception, so that `except Exception` lets it pass."""


class Job:
    """One run of a job. After a sleep, a wait, a retry or a crash, its handler runs again from the top."""

    def __init__(self, channel: Channel, line: Fields) -> None:
        self.queue: str = line["queue"]
        self.kind: str = line["kind"]
        self.key: str = line["key"]
        self.payload = payload_of(line)
        self.args = decode(self.payload)  # one that is not JSON stays text, or bytes
        self.attempt: int = line["attempt"]  # counts from 1
        self.max_attempts: int = line["max_attempts"]
        # The same in every attempt of this job, and in no other job. Give it to a payment provider.
        self.idempotency_key: str = line["idempotency_key"]
        self.group: str | None = line.get("group")
        self.headers: dict[str, str] = line["headers"]
        self.tags: list[str] = line.get("tags", [])
        # Whether the worker had been asked to stop at the last step or checkpoint. A long loop can then snooze(0).
        self.is_stopping = False
        self._channel, self._due = channel, line["due"]
        self._decided: Fields | None = None  # the outcome, once one is decided, whatever the handler goes on to do

    @cached_property
    def due(self) -> datetime:
        return parse_time(self._due)

    def step(self, name: str, do: Callable[[], object]) -> Json:
        """Calls do, and saves what it returns. A later run gets the saved value, and does not call do.

        Every run gets the value as JSON gives it back, so a tuple becomes a list.
        """
        saved = self._call({"call": "step", "name": name})
        if saved["found"]:
            return decode(payload_of(saved))
        try:
            value = do()
        except Exception:
            self._channel.call({"call": "forget", "name": name})
            raise
        if inspect.iscoroutine(value):
            value.close()
            self.fail(f'the step "{name}" is a coroutine, and has not run: give a plain function')
        payload = self._encode(value, f'the step "{name}" is done, but its value')
        self._call({"call": "save", "name": name, "payload": payload})
        return decode(payload.encode())

    def sleep(self, name: str, until: Length | datetime) -> None:
        """Parks the job until a time, or until a length of time has passed since a run first came here."""
        self._call({"call": "sleep", "name": name} | when(until))

    def wait(self, signal: str, timeout: Length) -> Json:
        """Parks the job until a signal comes, and returns its value, or True if it has none. At the timeout: None."""
        reply = self._call({"call": "wait", "name": signal, "in": plain(timeout)})
        value = decode(payload_of(reply))
        return True if reply["found"] and value is None else value

    def wait_any(self, name: str, timeout: Length, *signals: str) -> str | None:
        """Parks the job until one of some signals comes, and returns its name. At the timeout: None."""
        return self._call({"call": "wait_any", "name": name, "in": plain(timeout), "signals": signals}).get("signal")

    def checkpoint(self, args: object) -> None:
        """Makes the next run begin with other arguments."""
        self._call({"call": "checkpoint", "payload": self._encode(args, "the checkpoint")})

    def progress(self, done: int, total: int) -> None:
        self._channel.tell({"progress": {"done": done, "total": total}})

    def snooze(self, until: Length | datetime) -> NoReturn:
        """Ends the run. The job runs again then, with no attempt used."""
        self._decide({"outcome": "snooze"} | when(until))

    def again(self, due: Length | datetime, args: object) -> NoReturn:
        """Ends the run as done, and schedules a successor with the same key."""
        self._decide({"outcome": "again", "payload": self._encode(args, "the successor")} | when(due))

    def retry(self, reason: str, delay: Length | None = None) -> NoReturn:
        """Ends the run as a failed attempt. delay replaces the backoff."""
        self._decide({"outcome": "retry", "error": reason, "in": plain(delay)})

    def fail(self, reason: str) -> NoReturn:
        """Ends the run, and makes the job dead."""
        self._decide({"outcome": "dead", "error": reason})

    def _run(self, handler: Callable[["Job"], object]) -> Fields:
        """Runs a handler, and returns the answer to give."""
        try:
            result = handler(self)
            if inspect.iscoroutine(result):
                result = asyncio.run(result)
            return self._decided or {"outcome": "done", "result": result}
        except (Exception, Halt) as error:
            text = f"{type(error).__name__}: {error}\n" + "".join(reversed(traceback.format_tb(error.__traceback__)))
            # The process may be damaged, as by a connection that has been closed, so a new one follows.
            return self._decided or {"outcome": "retry", "error": text, "last": True}

    def _call(self, call: Fields) -> Fields:
        reply: Fields = {"halt": "the run has ended"} if self._decided else self._channel.call(call)
        if "halt" in reply:
            self._decide({"outcome": "retry", "error": reply["halt"]})  # the worker knows the real outcome
        self.is_stopping = reply.get("stopping", False)
        return reply

    def _decide(self, answer: Fields) -> NoReturn:
        self._decided = self._decided or answer
        raise Halt(answer.get("error", f"the job's outcome is {answer['outcome']}"))

    def _encode(self, value: object, what: str) -> str:
        """Another attempt would only fail in the same way, so a value that cannot be written makes the job dead."""
        try:
            return encode(value)
        except ValueError as error:
            self.fail(f"{what} cannot be written: {error}")
