import json
import sys
from datetime import timedelta

import dueq

ID = 9007199254740993
ODD = "订单/../1 ?#&+%41"
client = dueq.FakeClient() if sys.argv[1:] else dueq.Client()


def schedule(key, replace=False):
    try:
        args = {"id": ID, "text": "订单"}
        return client.schedule("order.close", args, queue="orders", key=key, delay=3600, replace=replace).status
    except dueq.Invalid:
        return "invalid"


print(
    schedule(ID),
    schedule(ID),
    schedule(ID, True),
    json.dumps(client.get("order.close", ID)["args"], ensure_ascii=False, separators=",:"),
    *[client.signal("order.close", key, "shipped", {}) for key in (ID, ID, "none")],
    *[json.dumps(client.reschedule("order.close", key, delay=timedelta(hours=2)).found) for key in (ID, "none")],
    schedule(ODD),
    *[json.dumps(client.cancel("order.close", key).found) for key in (ID, ID, ODD)],
    schedule(""),
)
