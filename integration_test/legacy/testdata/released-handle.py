# A resident handler:  dueq worker --exec 'exec python3 handle.py' --resident
import json
import sys

answers = open(3, "w", buffering=1)
for line in sys.stdin.buffer:
    job = json.loads(line)
    try:
        order = json.loads(job["payload"])
        answer = {"outcome": "done", "result": {"closed": order["id"]}}
    except Exception as error:
        answer = {"outcome": "retry", "error": repr(error)}
    print(json.dumps({"key": job["key"], **answer}), file=answers)
