-- Reads one page of a queue's pools.
local clock, processing = require('clock'), require('processing')
local call = redis.call

local cursor, entries = unpack(call('HSCAN', KEY.pools, ARG.cursor, 'COUNT', 20))
local pools = {}
for i = 1, #entries, 2 do
  local pool, entry, claimed = entries[i], entries[i + 1], 0
  for _, list in ipairs(processing.lists(pool, entry)) do claimed = claimed + call('LLEN', list) end
  table.insert(pools, ROW.pool{id = pool, entry = entry, lease_ends = call('ZSCORE', KEY.leases, pool), processing = claimed})
end
return REPLY{cursor = cursor, now = clock.now, pools = pools}
