-- The mover's sweep of one queue: finds pools whose lease is over, trims dead jobs, history, stale
-- tickets and what has expired, and notices a clock that has gone back and the need for an audit.
local clock, digits, guard, lanes = require('clock'), require('digits'), require('guard'), require('lanes')
local history_upkeep, leave, ledger = require('history_upkeep'), require('leave'), require('ledger')
local reader, records = require('reader'), require('records')
local call, now, meta = redis.call, clock.now, KEY.meta

-- Returns how many dead jobs are spared from trimming, and how many of the oldest dead jobs an
-- earlier sweep has skipped because they are spared.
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
local function trim_dead()
  if not ARG.trim then return 0, false end
  local oldest_kept = now - ARG.keep_dead_for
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

local WINDOW, DEPTH, STALE_ALLOWED = 250, 20000, 100
local TO_REMOVE = 'stale' -- replaces a stale ticket until LREM; it is too short to be a ticket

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
      call('LSET', list, first + i - 1, TO_REMOVE)
      n = n + 1
    end
  end
  if n > 0 then call('LREM', list, side * n, TO_REMOVE) end
  return n
end

-- Removes stale tickets. A claim drops them, but no claim comes while a queue is paused or has no
-- worker. It takes the number of tickets in the ready lists and of ready jobs, and returns whether
-- it removed any.
--
-- Removing from a list takes time in proportion to the distance from its end. So each sweep checks
-- one window from the front and one from the back, and the next goes deeper, up to DEPTH.
local function trim_stale(tickets, ready)
  if tickets - ready <= STALE_ALLOWED then return false end

  local depth, removed = tonumber(call('HGET', KEY.meta, 'ready checked') or 0), 0
  for _, list in ipairs({lanes.plain.ready, lanes.urgent.ready, KEY.suspects}) do
    local last = call('LLEN', list) - 1 - depth
    removed = removed + remove_stale(list, math.max(last - WINDOW + 1, 0), last, -1)
    removed = removed + remove_stale(list, depth, depth + WINDOW - 1, 1)
  end
  if removed == 0 then call('HSET', KEY.meta, 'ready checked', (depth + WINDOW) % math.min(DEPTH, tickets - tickets % WINDOW + WINDOW)) end
  return removed > 0
end

local function lease_of(pool) return tonumber(string.match(call('HGET', KEY.pools, pool) or '', '^%d+ (%d+)') or 0) end

-- No lease can end more than its length from now, unless the clock has gone back.
local function shorten_leases()
  local ahead = call('ZRANGEBYSCORE', KEY.leases, '(' .. digits(now + LIMIT.usual_lease), '+inf', 'WITHSCORES', 'LIMIT', 0, LIMIT.batch)
  for i = 1, #ahead, 2 do
    local latest = now + lease_of(ahead[i])
    if tonumber(ahead[i + 1]) > latest then call('ZADD', KEY.leases, digits(latest), ahead[i]) end
  end
end

local function expired_pools()
  local pools = call('ZRANGEBYSCORE', KEY.leases, '-inf', '(' .. digits(now), 'LIMIT', 0, 100)
  if call('HLEN', KEY.pools) ~= call('ZCARD', KEY.leases) then
    for _, pool in ipairs(call('HKEYS', KEY.pools)) do
      if not call('ZSCORE', KEY.leases, pool) then table.insert(pools, pool) end
    end
  end
  local expired = {}
  for i, pool in ipairs(pools) do expired[i] = ROW.expired{pool = pool, lease = lease_of(pool)} end
  return expired
end

-- Removes a batch of the members whose score is a time that has passed. Returns whether there are more.
local function trim_expired(key, time)
  local n = call('ZCOUNT', key, '-inf', digits(time))
  if n > 0 then call('ZREMRANGEBYRANK', key, '0', math.min(n, LIMIT.move) - 1) end
  return n > LIMIT.move
end

local function trim_group_times()
  if call('EXISTS', KEY.group_pauses, KEY.group_rates) == 0 then return false end
  local more_pauses, more_rates = trim_expired(KEY.group_pauses, now), trim_expired(KEY.group_rates, (now - 10) * 1000)
  return more_pauses or more_rates
end

-- Returns the times of the recurring job that is due first, and its tick. It ignores damage to the
-- keys of recurring jobs, which is reported when they fire.
local function first_cron()
  local first = redis.pcall('ZRANGE', KEY.ticks, '0', '0', 'WITHSCORES')
  local definition = first[1] and redis.pcall('HGET', KEY.crons, first[1])
  if type(definition) ~= 'string' then return false, false end
  return string.match(definition, '^[^\n]*'), first[2]
end

-- A queue that was removed, or never used, must not get a key.
if call('EXISTS', unpack(CONTENT.keys)) == 0 and call('HLEN', meta) <= call('HEXISTS', meta, META.any_taken) then
  return REPLY{
    now = now, trimmed = 0, more = false, expired = false, first_cron = false, first_tick = false, old_tags = false, is_first = true, needs_audit = false,
  }
end

guard.check_types()
guard.allow_when_full()
local is_first = call(ARG.trim and 'HSET' or 'HSETNX', meta, META.keep_history, ARG.trim and ARG.keep_history or LIMIT.default_history) == 1
local last_put_off, any_taken, needs_audit, any_renamed, outcomes, long_history =
  unpack(call('HMGET', meta, META.last_put_off, META.any_taken, META.needs_audit, META.any_renamed, META.outcomes, META.long_history))
last_put_off = string.match(last_put_off or '', '^%d+')
if last_put_off and now - last_put_off > LIMIT.remember_put_off then call('HDEL', meta, META.last_put_off) end

shorten_leases()
local expired = expired_pools()
local trimmed, more_dead = trim_dead()
local ready, tickets, stranded = lanes.count_ready()
local more_history = ARG.trim and history_upkeep(outcomes, long_history)
local more_stale, more_groups = trim_stale(tickets, ready), trim_group_times()
local more = more_dead or more_history or more_stale or more_groups
local old_tags = false
if any_taken or call('EXISTS', KEY.taken, KEY.forwarded, KEY.awaited, KEY.tag_kept) > 0 then
  for _, key in ipairs({KEY.taken, KEY.forwarded, KEY.awaited}) do more = trim_expired(key, now) or more end
  if call('EXISTS', KEY.taken) == 0 then call('HDEL', meta, META.any_taken) end
  old_tags = call('ZCOUNT', KEY.tag_kept, '-inf', digits(now)) > 0
end
if any_renamed and not trim_expired(KEY.renames, now) and call('EXISTS', KEY.renames) == 0 then call('HDEL', meta, META.any_renamed) end
local times, tick = first_cron()
ledger.flush()
return REPLY{
  now = now, trimmed = trimmed, more = more, expired = expired, first_cron = times, first_tick = tick, old_tags = old_tags, is_first = is_first,
  needs_audit = needs_audit and call('HDEL', meta, META.needs_audit) == 1 or stranded > 0,
}
