-- The sweep's work on dead jobs and on stale tickets.
local clock, digits, lanes, leave = require('clock'), require('digits'), require('lanes'), require('leave')
local ledger, reader, records = require('ledger'), require('reader'), require('records')
local call = redis.call
local sweep = {}

-- Returns how many dead jobs are spared, and how many of the oldest are known to be.
local function count_spared(oldest_kept)
  if call('EXISTS', KEY.dead_spared) == 0 then return 0, 0 end
  local expired = math.min(call('ZCOUNT', KEY.dead_spared, '-inf', digits(oldest_kept)), LIMIT.move)
  if expired > 0 then
    call('ZREMRANGEBYRANK', KEY.dead_spared, '0', expired - 1)
    call('HDEL', KEY.meta, META.dead_skipped)
  end
  return call('ZCARD', KEY.dead_spared), (call('HGET', KEY.meta, META.dead_skipped) or 0) + 0
end

-- Deletes the dead jobs that are past the queue's limit of age or number, apart from those in
-- KEY.dead_spared. Returns how many, and whether there are more.
function sweep.dead()
  if not ARG.trim then return 0, false end
  local oldest_kept = clock.now - ARG.keep_dead_for
  local spared, skipped = count_spared(oldest_kept)
  local surplus = math.max(call('ZCARD', KEY.dead) - spared - ARG.keep_dead, 0)
  local candidates = math.max(call('ZCOUNT', KEY.dead, '-inf', digits(oldest_kept)) - skipped, surplus > 0 and surplus + spared - skipped or 0)
  if candidates <= 0 then return 0, false end

  local page = call('ZRANGE', KEY.dead, skipped, skipped + math.min(candidates, LIMIT.batch) - 1, 'WITHSCORES')
  local jobs, trimmed, more = {}, 0, candidates > LIMIT.batch and #page > 0
  for i = 1, #page, 2 do
    local ticket, id = page[i], records.id_of(page[i])
    if spared > 0 and call('ZSCORE', KEY.dead_spared, ticket) then
      skipped = skipped + 1
    elseif page[i + 1] + 0 > oldest_kept and #jobs >= surplus or reader.is_full() then
      more = reader.is_full()
      break
    else
      local record, job = reader.record(id), {id = id, ticket = ticket, state = STATE.dead}
      if record and (records.is_live(ticket, record) or not records.is_readable(record)) then
        job.record, job.delete, job.ending = record, true, OUTCOME.replaced
        trimmed = trimmed + 1
      end
      table.insert(jobs, job)
    end
  end
  leave(jobs)
  if skipped > 0 then call('HSET', KEY.meta, META.dead_skipped, skipped) end
  ledger.count('trimmed', trimmed)
  return trimmed, more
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
