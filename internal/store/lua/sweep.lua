-- The mover's sweep of one queue: finds pools whose lease is over, trims dead jobs, history, stale
-- tickets and what has expired, and notices a clock that has gone back and the need for an audit.
local clock, digits, guard, lanes = require('clock'), require('digits'), require('guard'), require('lanes')
local history_upkeep, ledger, sweep = require('history_upkeep'), require('ledger'), require('sweep')
local call, now, meta = redis.call, clock.now, KEY.meta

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

-- Damage to recurring jobs is reported where they fire.
local function first_cron()
  local first = redis.pcall('ZRANGE', KEY.ticks, '0', '0', 'WITHSCORES')
  local definition = first[1] and redis.pcall('HGET', KEY.crons, first[1])
  if type(definition) ~= 'string' then return false, false end
  return string.match(definition, '^[^\n]*'), first[2]
end

shorten_leases()
local expired = expired_pools()
local trimmed, more_dead = sweep.dead()
local ready, tickets, stranded = lanes.count_ready()
local more_history = ARG.trim and history_upkeep(outcomes, long_history)
local more_stale, more_groups = sweep.stale(tickets, ready), trim_group_times()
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
