"""Values as the API, the outbox and the worker's protocol have them."""

import base64
import json
import re
from datetime import datetime, timedelta
from typing import Any, TypeAlias

from ._errors import Invalid

# What the json module reads can have any type.
Json: TypeAlias = Any
Fields: TypeAlias = dict[str, Json]
# A number of seconds, a timedelta, or a text such as "1d12h".
Length: TypeAlias = float | timedelta | str


def encode(value: object) -> str:
    """Returns a value as JSON. Raises ValueError if it has none."""
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        text.encode()  # which refuses half a surrogate pair
    except (TypeError, RecursionError) as error:
        raise ValueError(str(error)) from error
    return text


def decode(payload: bytes) -> Json:
    """Returns a payload's value: None if it is empty, and its text or its bytes if it is not JSON."""
    try:
        text = payload.decode()
    except UnicodeDecodeError:
        return payload
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text or None


def payload_of(fields: Fields) -> bytes:
    if "payload" in fields:
        return str(fields["payload"]).encode()
    return base64.b64decode(fields.get("payload_base64", ""))


def plain(value: object) -> object:
    """Returns an option as JSON can hold it."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, datetime):
        if value.utcoffset() is None:
            raise Invalid("the datetime has no time zone, so it could mean several times: give it one")
        return value.isoformat()
    return value


def when(value: Length | datetime) -> Fields:
    return {"at" if isinstance(value, datetime) else "in": plain(value)}


def parse_time(text: str) -> datetime:
    """Reads a time of the server's, which is in UTC."""
    return datetime.strptime(re.sub(r"(:\d\d)Z", r"\1.0Z", text), "%Y-%m-%dT%H:%M:%S.%f%z")
