import os
from urllib.request import urlopen

import dueq

client = dueq.Client()
for _ in range(3):
    try:
        print(client.schedule("k", 1, queue="repeats", key=1042).status, end=" ")
    except dueq.OutcomeUnknown:
        print("unknown", end=" ")
        urlopen(os.environ["DUEQ_URL"] + "/heal").close()
    print("absent" if client.get("k", 1042, queue="repeats") is None else "waits", end=" ")
