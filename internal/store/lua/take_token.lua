-- Makes the caller the only one whose rows of an outbox the queue takes. See forward.go.
redis.call('HSET', KEY.meta, ARG.field, ARG.token)
return REPLY{}
