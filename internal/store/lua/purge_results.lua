-- Deletes keys that hold results. The outcome of a job that had none stays for its waiter,
-- and so does the note, for a duplicate of a taken key, that there was one.
local call, prefix = redis.call, KEY.prefix .. TEXT.last_result_key

for _, key in ipairs(ARG.keys) do
  if string.sub(key, 1, #prefix) == prefix then
    if not call('ZSCORE', KEY.taken, string.sub(key, #prefix + 1)) then call('UNLINK', key) end
  elseif call('STRLEN', key) > 1 then
    call('UNLINK', key)
  end
end
return REPLY{}
