import json
import os
import sys

from ._wire import Fields, encode


class Channel:
    """This process's end of the resident protocol: jobs and replies come on stdin, and answers go to descriptor 3."""

    def __init__(self) -> None:
        if os.environ.get("DUEQ_RESIDENT") != "1":
            raise RuntimeError("this is a resident handler, which gets its jobs from dueq: name it as a queue's exec "
                               "with `resident: true`, or run `dueq worker --resident --exec 'python3 ...'`")
        self._answers = open(3, "wb", closefd=False)
        self.tell({"ready": True})

    def read(self) -> Fields | None:
        """Waits for the next line. Returns None when the process is to exit."""
        line = sys.stdin.buffer.readline()
        return dict(json.loads(line)) if line else None

    def tell(self, line: Fields) -> None:
        """Raises ValueError, and writes nothing, if JSON cannot hold the line."""
        if "error" in line:
            line = line | {"error": str(line["error"])[:2000].encode(errors="replace").decode()}
        self._answers.write(encode(line).encode() + b"\n")
        self._answers.flush()

    def call(self, call: Fields) -> Fields:
        self.tell(call)
        return self.read() or sys.exit(1)  # the worker has given the job up
