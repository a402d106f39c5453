-- Makes a client's change safe to repeat. The script keeps its reply under the call's id, for as
-- long as the client may repeat the call, and a repeat gets that reply and changes nothing.
--
-- ARG.call is the id, followed by that time in ms. It is '' for a call that needs none of this.
local call, key = redis.call, KEY.prefix .. TEXT.call_key .. ARG.call
local calls = {}

-- Keeps a reply and returns it. This is also the write that replicas confirm, in a call that has
-- changed nothing.
function calls.keep(reply)
  if ARG.call == '' then return reply end
  call('DEL', KEYS[1]) -- if this is the first write, a full Redis lets the next one through
  call('SET', key, cjson.encode(reply), 'PX', string.sub(ARG.call, SIZE.call_id + 1))
  return reply
end

-- Returns the reply to an earlier attempt of this call, or false.
function calls.earlier_reply()
  local kept = ARG.call ~= '' and call('GET', key)
  return kept and calls.keep(cjson.decode(kept))
end

return calls
