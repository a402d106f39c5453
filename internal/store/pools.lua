-- Reads one page of a queue's pools.
--
-- ARGV   a cursor
-- Reply  the next cursor, now, then for each pool: its id, its entry, the end of its lease, jobs held
--include queue processing
local cursor, entries = unpack(call('HSCAN', pools, ARGV[1], 'COUNT', 20))
local reply = {cursor, now}
for i = 1, #entries, 2 do
  local pool, held = entries[i], 0
  for n = 0, count_lists(entries[i + 1]) - 1 do held = held + call('LLEN', list_key(pool, n)) end
  reply[#reply + 1] = {pool, entries[i + 1], call('ZSCORE', leases, pool) or 0, held}
end
return reply
