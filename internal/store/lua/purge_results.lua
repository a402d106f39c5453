-- Deletes keys that hold results. Two things stay: the outcome of a job that had no result, which
-- its waiter needs, and the note that tells a duplicate of a taken key that there was a result.
local call, prefix = redis.call, KEY.prefix .. TEXT.last_result_key

for _, key in ipairs(ARG.keys) do
  if string.sub(key, 1, #prefix) == prefix then
    if not call('ZSCORE', KEY.taken, string.sub(key, #prefix + 1)) then call('UNLINK', key) end
  elseif call('STRLEN', key) > 1 then
    call('UNLINK', key)
  end
end
return REPLY{}
