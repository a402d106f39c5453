import http.client
import itertools
import json
import os
import secrets
import time
from urllib.parse import urlsplit

from ._errors import Failure, Invalid, NotStored, OutcomeUnknown, QueueFull
from ._wire import Fields, encode

PATIENCE = 5  # for how many seconds a call is repeated
REPLY_TIME = 10  # how long a reply may take; the server itself waits 5 seconds for Redis


class Http:
    """Calls the HTTP API, and repeats a call that fails for a passing reason. Threads and forks can share it."""

    def __init__(self, url: str | None, token: str | None) -> None:
        self._url = urlsplit(url or os.getenv("DUEQ_URL") or "")
        if self._url.scheme not in ("http", "https") or not self._url.hostname or self._url.username:
            raise Invalid("give dueq's URL, or set DUEQ_URL, to one like http://127.0.0.1:8080")
        token = (token or os.getenv("DUEQ_TOKEN") or "").strip()
        if not token.isprintable():
            raise Invalid("the token has a line break or a control character")
        self._headers = {"Content-Type": b"application/json", "Connection": b"close"}
        if token:
            self._headers["Authorization"] = b"Bearer " + token.encode()

    def call(self, method: str, path: str, body: Fields | None = None, wait: float = 0, name: str = "") -> Fields:
        """Returns the reply. That is a problem, with its "code", only if the job was not found or is in conflict.

        wait is how much longer than usual the reply may take. name is the Idempotency-Key, by default a random one.
        """
        # Every attempt has the same key, so that the server acts once.
        headers = self._headers | {"Idempotency-Key": (name or secrets.token_hex(16)).encode()}
        text = encode(body).encode() if body else b""
        deadline, in_doubt = time.monotonic() + PATIENCE, False
        for attempt in itertools.count(1):
            reply = self._attempt(method, path, headers, text, REPLY_TIME + wait)
            code = reply.get("code")
            if code in (None, "not_found", "conflict"):
                return reply
            is_unknown = code in ("outcome_unknown", "incomplete")
            in_doubt = in_doubt or is_unknown
            may_pass = is_unknown or code in ("not_stored", "unavailable")
            if not may_pass or time.monotonic() > deadline and not (is_unknown and attempt == 1):
                break
            time.sleep(min(0.025 * 2**attempt, 0.5))
        if code == "unauthorized":
            reply["detail"] = "the token is missing or wrong: set DUEQ_TOKEN, or give it to dueq.Client(url, token)"
        if method == "GET" and may_pass:
            raise Failure(reply["detail"])
        if in_doubt:
            raise OutcomeUnknown(reply["detail"])
        raise (NotStored if may_pass else QueueFull if code == "queue_full" else Invalid)(reply["detail"])

    def _attempt(self, method: str, path: str, headers: dict[str, bytes], body: bytes, timeout: float) -> Fields:
        """Returns the reply, or a problem such as the server would have sent."""
        where = self._url.netloc
        connection = (http.client.HTTPSConnection if self._url.scheme == "https" else http.client.HTTPConnection)(
            where, timeout=PATIENCE)
        try:
            connection.connect()
        except OSError as error:
            return {"code": "not_stored", "detail": f"cannot reach dueq at {where}: {error}"}
        status, reply = 0, None
        try:
            connection.sock.settimeout(timeout)
            try:
                connection.request(method, self._url.path.rstrip("/") + path, body, headers)
            except ConnectionError:
                pass  # a server that refuses a large body answers before it has read all
            response = connection.getresponse()
            status = response.status
            reply = json.loads(response.read())
        except (OSError, ValueError, http.client.HTTPException):
            pass  # the status says what is known
        finally:
            connection.close()

        if isinstance(reply, dict) and (status < 300 or {"code", "detail"} <= reply.keys()):
            return reply
        if 300 <= status < 500:
            return {"code": "invalid", "detail": f"{where} answers {status}, and not as dueq does: "
                                                 "check the URL, and any proxy's limit on a body"}
        if status >= 500:
            return {"code": "outcome_unknown", "detail": f"a proxy at {where} answers {status}"}
        return {"code": "outcome_unknown", "detail": f"no reply of dueq's came from {where}"}
