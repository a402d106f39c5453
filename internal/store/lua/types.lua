-- Finds a queue's keys that have the wrong type. If there are very many processing lists, it checks
-- only the first 500.
local processing = require('processing')
local call = redis.call
local wrong = {}

local function check(key, want)
  local is = call('TYPE', key).ok
  if is ~= want and is ~= 'none' then table.insert(wrong, ROW.wrong_key{key = key, is = is, want = want}) end
end

local types = ALL.types
for i, key in ipairs(ALL.keys) do check(key, types[i]) end

local budget = #wrong == 0 and 500 or 0
for _, pool in ipairs(budget > 0 and call('ZRANGE', KEY.leases, '0', '249') or {}) do
  for _, list in ipairs(processing.lists(pool, call('HGET', KEY.pools, pool))) do
    if budget == 0 then break end
    budget = budget - 1
    check(list, 'list')
  end
end
return REPLY{wrong = wrong}
