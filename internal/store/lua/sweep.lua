-- The mover's round of one queue: finds pools whose lease is over, trims dead jobs and history,
-- and checks some of the dead.
local clock, digits, enter, guard = require('clock'), require('digits'), require('enter'), require('guard')
local leave, ledger, records, set_aside = require('leave'), require('ledger'), require('records'), require('set_aside')
local call, now, meta = redis.call, clock.now, KEY.meta

guard.check_types()
guard.allow_when_full()

-- After a Redis outage every lease looks expired, and from here an outage looks
-- like a gap between sweeps. So after a gap a pool gets as long again to renew,
-- but no longer than its lease.
local function expired_pools()
  local seen = call('HMGET', meta, 'swept', 'gap', 'gap ended')
  local since, gap, gap_ended = now - (seen[1] or 0), tonumber(seen[2] or 0), tonumber(seen[3] or 0)
  if since > ARG.usual_gap then
    gap, gap_ended = math.max(since, gap - (now - gap_ended)), now
    call('HSET', meta, 'gap', digits(gap), 'gap ended', digits(now))
  end
  call('HSET', meta, 'swept', digits(now), META.keep_history, ARG.keep_history)

  local candidates = call('ZRANGEBYSCORE', KEY.leases, '-inf', '(' .. digits(now), 'LIMIT', 0, 100)
  if call('HLEN', KEY.pools) ~= call('ZCARD', KEY.leases) then
    for _, pool in ipairs(call('HKEYS', KEY.pools)) do
      if not call('ZSCORE', KEY.leases, pool) then table.insert(candidates, pool) end
    end
  end
  local expired = {}
  for _, pool in ipairs(candidates) do
    local lease = tonumber(string.match(call('HGET', KEY.pools, pool) or '', '^%d+ (%d+)') or 0)
    if now - gap_ended >= math.min(gap, lease) then table.insert(expired, pool) end
  end
  return expired
end

-- Returns the dead jobs in a range of ranks, each with its record, which may be false.
local function read_dead(first, last)
  local jobs = {}
  for i, ticket in ipairs(call('ZRANGE', KEY.dead, first, last)) do
    local id = records.id_of(ticket)
    jobs[i] = {id = id, ticket = ticket, state = STATE.dead, record = call('HGET', KEY.jobs, id)}
  end
  return jobs
end

local function trim_dead()
  local surplus = call('ZCARD', KEY.dead) - ARG.keep_dead
  local n = math.min(math.max(surplus, call('ZCOUNT', KEY.dead, '-inf', digits(now - ARG.keep_dead_for))), LIMIT.batch)
  if n <= 0 then return 0, false end
  local jobs, trimmed = read_dead(0, n - 1), 0
  for _, job in ipairs(jobs) do
    job.delete = job.record and (records.is_live(job.ticket, job.record) or not records.is_readable(job.record))
    if job.delete then trimmed = trimmed + 1 end
  end
  leave(jobs)
  ledger.count('trimmed', trimmed)
  return trimmed, n == LIMIT.batch
end

-- A claim finds damage in every other state, but no claim comes for the dead. So
-- each sweep checks the next few: it sets an unreadable record aside, which would
-- otherwise seem to be ready, and drops a ticket whose record is gone.
local function check_dead()
  local size = call('ZCARD', KEY.dead)
  if size == 0 then return end
  local checked = tonumber(call('HGET', meta, 'dead checked') or 0)
  if checked >= size then checked = 0 end
  local leaving, entering = {}, {}
  for _, job in ipairs(read_dead(checked, checked + 49)) do
    if records.is_live(job.ticket, job.record) then
      checked = checked + 1
    else
      job.delete = not job.record
      table.insert(leaving, job)
      if job.record and not records.is_readable(job.record) then table.insert(entering, set_aside(job.id, job.record, ARG.stamp)) end
    end
  end
  leave(leaving)
  enter(entering)
  call('HSET', meta, 'dead checked', checked)
end

local function trim_history()
  local history = KEY.history
  local first = math.max((call('HGET', meta, META.outcomes) or 0) - ARG.keep_history + 1, 0)
  for _ = 1, 100 do
    local oldest = call('XRANGE', history, '-', '+', 'COUNT', 1)[1]
    if not oldest then
      call('DEL', history)
      return false
    end
    local last, written = tonumber(string.match(oldest[1], '^%d+')), tonumber(oldest[2][2])
    if last >= first and written > now - ARG.keep_history_for then return false end
    call('XTRIM', history, 'MINID', digits(last + 1) .. '-0')
  end
  return true
end

local expired = expired_pools()
local trimmed, more_dead = trim_dead()
check_dead()
local more_history = trim_history()
ledger.flush()
return REPLY{trimmed = trimmed, more = more_dead or more_history, expired = expired}
