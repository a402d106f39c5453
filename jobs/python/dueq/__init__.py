"""The client, the outbox and the worker of dueq, a delayed-job queue."""

from ._client import Client, End
from ._errors import Failure, Invalid, NotStored, OutcomeUnknown, QueueFull
from ._fake import FakeClient
from ._job import Job
from ._scheduler import Change, Receipt, Scheduler
from ._worker import Worker

__all__ = [
    "Change", "Client", "End", "Failure", "FakeClient", "Invalid", "Job", "NotStored", "OutcomeUnknown",
    "QueueFull", "Receipt", "Scheduler", "Worker",
]
