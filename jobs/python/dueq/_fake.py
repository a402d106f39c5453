from ._client import Client, End
from ._errors import Invalid
from ._outbox import Connection
from ._scheduler import Receipt, Scheduler, ref
from ._wire import Fields, decode, payload_of


class FakeClient(Client):
    """A client for unit tests. It keeps its jobs in memory, with the rules of keys, and runs none."""

    def __init__(self) -> None:
        self._jobs: list[Fields] = []

    def jobs(self, kind: str | None = None) -> list[Fields]:
        """Returns the jobs that wait.

        Each has "queue", "kind", "key", "args", "signals" by name, and the options that were given, as the HTTP API
        names them.
        """
        return [job for job in self._jobs if kind in (None, job["kind"])]

    def within(self, connection: Connection, table: str = "dueq_outbox") -> Scheduler:
        """Changes take effect at once, whatever becomes of the transaction."""
        return self

    def get(self, kind: str, key: str | int, *, queue: str | None = None) -> Fields | None:
        key = ref(kind, key, queue)["key"]
        same = [job for job in self.jobs(kind) if job["key"] == key and queue in (None, job["queue"])]
        if len(same) > 1:
            raise Invalid("no queue is named, and the job is in several: name one")
        return same[0] if same else None

    def result(self, receipt: Receipt, timeout: float = 25) -> End:
        return End("pending" if self.get(receipt.kind, receipt.key, queue=receipt.queue) else "cancelled")

    def _change(self, op: str, job: Fields) -> Fields:
        old, value = self.get(job["kind"], job["key"], queue=job.get("queue")), decode(payload_of(job))
        if op == "schedule":
            return {"status": self._store(old, job | {"args": value, "signals": {}})}
        if old is None:
            return {"status": "no_job"} if op == "signal" else {"found": False}
        if op == "signal":
            status = "duplicate" if job["name"] in old["signals"] else "kept"
            old["signals"].setdefault(job["name"], value)
            return {"status": status}
        if op == "cancel":
            self._jobs.remove(old)
        else:
            for name in ("in", "at"):
                old.pop(name, None)
                old |= {name: job[name]} if name in job else {}
        return {"found": True}

    def _store(self, old: Fields | None, job: Fields) -> str:
        if old is None:
            self._jobs.append(job)
            return "created"
        if "gather" in job:
            old["args"] += job["args"]
            return "gathered"
        if "replace" in job or "debounce" in job:
            self._jobs[self._jobs.index(old)] = job
            return "replaced"
        return "duplicate"
