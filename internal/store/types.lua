-- Finds a queue's keys that have the wrong type. Of very many processing lists only the first are checked.
--
-- Reply  for each: the key, its type, the right type
--include queue processing
local reply = {}

local function check(want, keys)
  for _, key in ipairs(keys) do
    local have = call('TYPE', key).ok
    if have ~= want and have ~= 'none' then reply[#reply + 1] = {key, have, want} end
  end
end

check('hash', {jobs, payloads, running, detached, pools, meta, prefix .. 'crons', prefix .. 'fired'})
check('zset', {scheduled, scheduled_urgent, dead, leases, ticks})
check('list', {ready, ready_urgent, suspects, inbox})
check('set', {kinds})
check('stream', {history})
if #reply > 0 then return reply end

local lists = {}
for _, pool in ipairs(call('ZRANGE', leases, 0, 249)) do
  for n = 0, math.min(count_lists(call('HGET', pools, pool)), 500 - #lists) - 1 do lists[#lists + 1] = list_key(pool, n) end
end
check('list', lists)
return reply
