-- Takes, renews or releases the lock under which files of settings are applied, and stores what a
-- file has set. The hash of applied files is the script's only key.
local clock, digits = require('clock'), require('digits')
local call, key = redis.call, KEYS[1]

local holder, ends = string.match(call('HGET', key, 'lock') or '', '^(%S+) (%d+)$')
if holder and holder ~= ARG.holder and ends + 0 > clock.now then return REPLY{holds = false} end

call('HDEL', key, 'lock') -- a first write that a full Redis allows
if ARG.lasts > 0 then call('HSET', key, 'lock', ARG.holder .. ' ' .. digits(clock.now + ARG.lasts)) end
if ARG.field ~= '' then call('HSET', key, ARG.field, ARG.value) end
return REPLY{holds = true}
