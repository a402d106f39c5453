class Failure(Exception):
    """A call to dueq has failed. Those that change something raise one of the subclasses."""


class NotStored(Failure):
    """The change was certainly not made."""


class Invalid(NotStored):
    """The call was refused, and will be again: its input or its token is wrong."""


class QueueFull(NotStored):
    """The queue is at its capacity."""


class OutcomeUnknown(Failure):
    """The change was sent and never confirmed, so it may have been made."""
