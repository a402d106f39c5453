from datetime import datetime, timezone
from os import environ

import psycopg2
import pymysql

import dueq

connection = (pymysql if environ["DB_DRIVER"] == "mysql" else psycopg2).connect(
    host="127.0.0.1", port=int(environ["DB_PORT"]), database=environ["DB_NAME"],
    user="dueq", password=environ["DB_PASSWORD"])
client = dueq.Client()
outbox = client.within(connection)

outbox.schedule("parcel", {"id": 600}, queue="orders", key="rolled-back")
connection.rollback()

outbox.schedule("parcel", {"id": 600}, queue="orders", key="cancelled", delay=600)
outbox.cancel("parcel", "cancelled")
receipt = outbox.schedule("parcel", {"id": 600}, queue="orders", key=1042, delay="1h", tags=["t"])
outbox.signal("parcel", 1042, "shipped", {"text": "顺丰😀"})
outbox.reschedule("parcel", 1042, at=datetime.now(timezone.utc))
connection.commit()

try:
    client.result(receipt)
except dueq.Invalid:
    print(receipt.status, "Invalid")
