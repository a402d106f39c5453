import time
from dataclasses import asdict, dataclass
from urllib.parse import quote, urlencode

from ._errors import Invalid, NotStored
from ._http import Http
from ._outbox import Connection, Outbox
from ._scheduler import Receipt, Scheduler, ref
from ._wire import Fields, Json, decode, payload_of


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
        if op == "schedule":
            path = "/v1/queues/-/jobs?queue=" + quote(job["queue"], safe="")
            reply = self._http.call("POST", path, {"kind": job["kind"], "key": job["key"]} | body)
        elif op == "cancel":
            reply = self._http.call("DELETE", _path(job, interrupt="true" if body else None))
        else:
            reply = self._http.call("POST", _path(job, "/" + op), body)
        if op == "reschedule":
            return {"found": reply.get("code") != "not_found", "running": reply.get("code") == "conflict"}
        if "code" in reply:
            raise NotStored(reply["detail"])
        return reply


def _path(job: Fields, action: str = "", **query: str | None) -> str:
    """Names a job in the query, which no proxy rewrites."""
    query |= {"queue": job.get("queue"), "kind": job["kind"], "key": job["key"]}
    return f"/v1/queues/-/jobs/-/-{action}?" + urlencode({name: value for name, value in query.items() if value})
