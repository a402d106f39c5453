-- The sweep's work on dead jobs and on stale tickets.
local clock, digits, lanes, leave = require('clock'), require('digits'), require('lanes'), require('leave')
local ledger, reader, records = require('ledger'), require('reader'), require('records')
local call = redis.call
local sweep = {}

-- Deletes the dead jobs that are past the queue's limit of age or number. Returns how many, and
-- whether there are more.
function sweep.dead()
  local surplus = math.max(call('ZCARD', KEY.dead) - ARG.keep_dead, call('ZCOUNT', KEY.dead, '-inf', digits(clock.now - ARG.keep_dead_for)))
  if surplus <= 0 then return 0, false end
  local jobs, trimmed = {}, 0
  for i, ticket in ipairs(call('ZRANGE', KEY.dead, '0', math.min(surplus, LIMIT.batch) - 1)) do
    local id = records.id_of(ticket)
    local record = reader.record(id)
    jobs[i] = {id = id, ticket = ticket, state = STATE.dead}
    if record and (records.is_live(ticket, record) or not records.is_readable(record)) then
      jobs[i].record, jobs[i].delete, jobs[i].ending = record, true, OUTCOME.replaced
      trimmed = trimmed + 1
    end
    if reader.is_full() then break end
  end
  leave(jobs)
  ledger.count('trimmed', trimmed)
  return trimmed, #jobs < surplus
end

local WINDOW, DEPTH, HARMLESS = 250, 20000, 100
local DOOMED = 'stale' -- too short for a ticket

-- Removes the stale tickets from index first to last. side is 1 to search from the back, -1 from
-- the front.
local function remove_stale(list, first, last, side)
  local tickets = first <= last and call('LRANGE', list, first, last) or {}
  if #tickets == 0 then return 0 end
  local ids, n = {}, 0
  for i, ticket in ipairs(tickets) do ids[i] = records.id_of(ticket) end
  for i, record in ipairs(reader.records(ids)) do
    -- The empty ticket wakes pools, and an unreadable record waits for a claim to set it aside.
    if tickets[i] ~= '' and not records.is_live(tickets[i], record) and not (record and not records.is_readable(record)) then
      call('LSET', list, first + i - 1, DOOMED)
      n = n + 1
    end
  end
  if n > 0 then call('LREM', list, side * n, DOOMED) end
  return n
end

-- Removes stale tickets. A claim drops them, but no claim comes while a queue is paused or has no
-- worker. It takes the number of tickets in the ready lists and of ready jobs, and returns whether
-- it removed any.
--
-- Removing from a list takes time in proportion to the distance from its end. So each sweep checks
-- one window from the front and one from the back, and the next goes deeper, up to DEPTH.
function sweep.stale(tickets, ready)
  if tickets - ready <= HARMLESS then return false end

  local depth, removed = tonumber(call('HGET', KEY.meta, 'ready checked') or 0), 0
  for _, list in ipairs({lanes.plain.ready, lanes.urgent.ready, KEY.suspects}) do
    local last = call('LLEN', list) - 1 - depth
    removed = removed + remove_stale(list, math.max(last - WINDOW + 1, 0), last, -1)
    removed = removed + remove_stale(list, depth, depth + WINDOW - 1, 1)
  end
  if removed == 0 then call('HSET', KEY.meta, 'ready checked', (depth + WINDOW) % math.min(DEPTH, tickets - tickets % WINDOW + WINDOW)) end
  return removed > 0
end

return sweep
