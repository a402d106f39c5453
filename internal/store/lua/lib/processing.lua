-- The processing lists of pools, and how jobs return from them to ready. A ticket in a pool's list
-- is either in detached, or is live and has its id in running.
local lanes, records = require('lanes'), require('records')
local processing = {}

function processing.list(pool, n) return KEY.processing .. ':' .. pool .. ':' .. n end

-- Returns the keys of a pool's lists, given its value in the hash of pools.
function processing.lists(pool, entry)
  local keys = {}
  for n = 1, tonumber(string.match(entry or '', '^%d+') or 0) do keys[n] = processing.list(pool, n - 1) end
  return keys
end

-- Returns the job to enter for a job that goes back to the front of ready, under a new ticket.
function processing.put_back(id, record, stamp)
  return {id = id, record = records.with_first_due(records.with_stamp(record, stamp)), to = 'front'}
end

-- Moves the tickets that BRPOPLPUSH popped back to the front of ready, in their order. A claim then
-- takes them; any that are left wake an idle pool.
function processing.return_popped() lanes.make_ready(KEY.ready, redis.call('LPOP', KEY.processing, LIMIT.move_text), 'front') end

return processing
