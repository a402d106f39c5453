import hashlib
import secrets
import time
from dataclasses import asdict, dataclass
from urllib.parse import quote, urlencode

from ._errors import Failure, Invalid, NotStored, OutcomeUnknown
from ._http import Http
from ._outbox import Connection, Outbox
from ._scheduler import Receipt, Scheduler, ref
from ._wire import Fields, Json, decode, encode, payload_of

MOST_UNANSWERED = 1000


@dataclass(frozen=True)
class End:
    """How a job ended."""

    outcome: str  # done, dead, cancelled or replaced; gone, if that is no longer known; or pending
    result: Json = None  # of a job that is done
    error: str | None = None


class Client(Scheduler):
    """Schedules, changes and reads jobs through dueq's HTTP API."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        """The defaults are the variables DUEQ_URL and DUEQ_TOKEN, which a worker sets for its handlers."""
        self._http = Http(url, token)
        # By kind and key: the digest of a schedule whose outcome is unknown, and its Idempotency-Key.
        self._unanswered: dict[tuple[str, str], tuple[bytes, str]] = {}

    def within(self, connection: Connection, table: str = "dueq_outbox") -> Scheduler:
        """Returns a scheduler whose changes are rows of the outbox, in the connection's transaction."""
        return Outbox(connection, table)

    def get(self, kind: str, key: str | int, *, queue: str | None = None) -> Fields | None:
        """Returns a job with the fields that the HTTP API gives and its decoded "args", or None if the key has none."""
        job = self._http.call("GET", _path(ref(kind, key, queue)))
        return None if "code" in job else job | {"args": decode(payload_of(job))}

    def result(self, receipt: Receipt, timeout: float = 25) -> End:
        """Waits for a receipt's job to end. After timeout seconds the outcome is pending."""
        if receipt.token is None:  # the latest job of its key may be an earlier one
            if receipt.status == "duplicate" and receipt.due is None:
                return End("done")
            raise Invalid("the receipt of a debounced or deferred call stands for no one job")
        deadline = time.monotonic() + timeout
        while True:
            wait = min(max(deadline - time.monotonic(), 0.1), 25)
            path = _path(asdict(receipt), "/result", token=receipt.token, wait=f"{wait * 1000:.0f}ms")
            end = self._http.call("GET", path, wait=wait)
            if end.get("outcome") != "pending" or time.monotonic() >= deadline:
                return End(end.get("outcome", "gone"), decode(payload_of(end)), end.get("error"))

    def _change(self, op: str, job: Fields) -> Fields:
        body = {name: value for name, value in job.items() if name not in ("queue", "kind", "key")}
        earlier = self._unanswered.pop((job["kind"], job["key"]), None)
        if op == "schedule":
            reply = self._post(job, earlier)
        elif op == "cancel":
            reply = self._http.call("DELETE", _path(job, interrupt="true" if body else None))
        else:
            reply = self._http.call("POST", _path(job, "/" + op), body)
        if op == "reschedule":
            return {"found": reply.get("code") != "not_found", "running": reply.get("code") == "conflict"}
        if "code" in reply:
            raise NotStored(reply["detail"])
        return reply

    def _post(self, job: Fields, earlier: tuple[bytes, str] | None) -> Fields:
        """Schedules a job. If the key's last call was the same and had an unknown outcome, this is sent as its repeat.

        So it makes no second job, even if the first has run by now. A debounced call is meant to be made again.
        """
        digest = hashlib.sha256(encode(job).encode()).digest()
        call = earlier if earlier and earlier[0] == digest else (digest, secrets.token_hex(16))
        path = "/v1/queues/-/jobs?queue=" + quote(job["queue"], safe="")
        try:
            return self._http.call("POST", path, {name: job[name] for name in job if name != "queue"}, name=call[1])
        except Failure as error:
            if call is earlier or isinstance(error, OutcomeUnknown) and "debounce" not in job:
                for oldest in list(self._unanswered)[:1 - MOST_UNANSWERED]:
                    self._unanswered.pop(oldest, None)
                self._unanswered[job["kind"], job["key"]] = call
            raise


def _path(job: Fields, action: str = "", **query: str | None) -> str:
    """Names a job in the query, which no proxy rewrites."""
    query |= {"queue": job.get("queue"), "kind": job["kind"], "key": job["key"]}
    return f"/v1/queues/-/jobs/-/-{action}?" + urlencode({name: value for name, value in query.items() if value})
