import dueq

client = dueq.Client()
for then, delay, timeout in ("snooze", 0, 60), ("dead", 0, 60), ("later", 600, 0.1):
    end = client.result(client.schedule("outcome", {"then": then}, queue="orders", key=then, delay=delay), timeout)
    print(end.outcome, end.result["then"] if end.result else end.error or "-")
