import os
import sys
import time
from decimal import Decimal

import dueq

worker = dueq.Worker()
state = "sound"


def note(key, word):
    with open("log", "a") as log:
        log.write(f"{key} {word}\n")


def is_first(name):
    return not os.path.exists(name) and not os.mkdir(name)


@worker.handle("values")
async def values(job):
    saved = job.step("keep", lambda: job.args)
    return saved | {"id": saved["id"] + 1, "text": saved["text"] + job.key}


@worker.handle("outcome")
def outcome(job):
    note(job.key, job.attempt)
    match job.args.get("then"):
        case "dead":
            job.fail("no such order")
        case "nan":
            return [Decimal("1.10"), float("nan")]
        case "throw":
            raise RuntimeError("银行 is away")
        case _ if not is_first(job.key):
            return job.args
        case "retry":
            job.retry("not yet", delay=0)
        case "snooze":
            job.snooze(0.01)
        case "checkpoint":
            job.checkpoint({"id": 7})
            job.snooze(0)
    job.again(0, {"id": 8})


@worker.handle("steps")
def steps(job):
    values = []
    for name in "reserve", "charge", "ship":
        values.append(job.step(name, lambda: note(job.key, name) or name + "d"))
        if name == job.args["then"] and is_first(job.key):
            note(job.key, "hangs")
            time.sleep(3600)
    return values


@worker.handle("parcel")
def parcel(job):
    try:
        job.sleep("pack", 0.02)
        first = job.wait_any("news", job.args["id"], "lost", "shipped")
        parcel = job.wait("shipped", job.args["id"])
    except Exception:
        job.fail("parking was caught")
    note(job.key, parcel["text"] if parcel else "none")
    return ["refund"] if parcel is None else [first, parcel["text"]]


@worker.handle("damage")
def damage(job):
    global state
    match job.args.get("then"):
        case "throw":
            state = "the connection is closed"
            raise RuntimeError(state)
        case "exit":
            sys.exit(0)
        case "hang":
            time.sleep(3600)
        case "own key":
            dueq.Client().schedule(job.kind, queue=job.queue, key=job.key)
    return state


worker.run()
