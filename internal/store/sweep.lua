-- The mover's round of one queue: finds pools whose lease is over, trims dead jobs and history,
-- and checks some of the dead.
--
-- ARGV   the longest usual gap between sweeps in ms, dead jobs to keep, for how many ms,
--        outcomes to keep, for how many ms, a fresh stamp
-- Reply  dead jobs trimmed, 1 if there is more to trim, the pools to recover
--include queue record ledger remove
local usual_gap, keep_dead, dead_ms, keep_history, history_ms =
  tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
local BATCH, CHECKS = 500, 50
begin()

-- After a Redis outage every lease looks expired, and from here an outage looks
-- like a gap between sweeps. So after a gap a pool gets as long again to renew,
-- but no longer than its lease.
local function expired_pools()
  local seen = call('HMGET', meta, 'swept', 'gap', 'gap ended')
  local since, gap, gap_ended = now - (seen[1] or 0), tonumber(seen[2] or 0), tonumber(seen[3] or 0)
  if since > usual_gap then
    gap, gap_ended = math.max(since, gap - (now - gap_ended)), now
    call('HSET', meta, 'gap', digits(gap), 'gap ended', digits(now))
  end
  call('HSET', meta, 'swept', digits(now), 'keep history', keep_history)

  local candidates = call('ZRANGEBYSCORE', leases, '-inf', '(' .. digits(now), 'LIMIT', 0, 100)
  if call('HLEN', pools) ~= call('ZCARD', leases) then
    for _, pool in ipairs(call('HKEYS', pools)) do
      if not call('ZSCORE', leases, pool) then candidates[#candidates + 1] = pool end
    end
  end
  local expired = {}
  for _, pool in ipairs(candidates) do
    local lease = tonumber(string.match(call('HGET', pools, pool) or '', '^%d+ (%d+)') or 0)
    if now - gap_ended >= math.min(gap, lease) then expired[#expired + 1] = pool end
  end
  return expired
end

local function trim_dead()
  local surplus = call('ZCARD', dead) - keep_dead
  local n = math.min(math.max(surplus, call('ZCOUNT', dead, '-inf', digits(now - dead_ms))), BATCH)
  if n <= 0 then return 0, false end
  local ids = {}
  for _, ticket in ipairs(call('ZRANGE', dead, 0, n - 1)) do
    local id = id_of(ticket)
    local record = call('HGET', jobs, id)
    if record and (is_live(ticket, record) or not is_readable(record)) then ids[#ids + 1] = id end
  end
  call('ZREMRANGEBYRANK', dead, 0, n - 1)
  forget(ids)
  count('trimmed', #ids)
  return #ids, n == BATCH
end

-- A claim finds damage in every other state, but no claim comes for the dead. So
-- each sweep checks the next few: it sets an unreadable record aside, which would
-- otherwise seem to be ready, and drops a ticket whose record is gone.
local function check_dead()
  local size = call('ZCARD', dead)
  if size == 0 then return end
  local from = tonumber(call('HGET', meta, 'dead checked') or 0)
  if from >= size then from = 0 end
  local checked = from
  for _, ticket in ipairs(call('ZRANGE', dead, from, from + CHECKS - 1)) do
    local id = id_of(ticket)
    local record = call('HGET', jobs, id)
    if is_live(ticket, record) then
      checked = checked + 1
    else
      call('ZREM', dead, ticket)
      if not record then
        forget({id})
      elseif not is_readable(record) then
        set_aside(id, record, ARGV[6])
      end
    end
  end
  call('HSET', meta, 'dead checked', checked)
end

local function trim_history()
  local first = math.max((call('HGET', meta, 'outcomes') or 0) - keep_history + 1, 0)
  for _ = 1, 100 do
    local oldest = call('XRANGE', history, '-', '+', 'COUNT', 1)[1]
    if not oldest then
      call('DEL', history)
      return false
    end
    local last = tonumber(string.match(oldest[1], '^%d+'))
    if last >= first and tonumber(oldest[2][2]) > now - history_ms then return false end
    call('XTRIM', history, 'MINID', digits(last + 1) .. '-0')
  end
  return true
end

local expired = expired_pools()
local trimmed, more_dead = trim_dead()
check_dead()
local more_history = trim_history()
flush_ledger()
return {trimmed, (more_dead or more_history) and 1 or 0, expired}
