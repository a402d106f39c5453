-- The pause, rate and concurrency of groups. They apply in addition to the queue's own limits,
-- which are in gate.lua.
--
-- A rate needs one number for each group: the Unix µs at which its whole burst is available again.
local batch, clock, digits = require('batch'), require('clock'), require('digits')
local call, now = redis.call, clock.now * 1000 + clock.micros
local NONE = {}
local group_gate = {}

-- Reads a value of group:limits, in which 0 means not set.
local function parse(limits, default)
  if not limits then return default end
  local concurrency, starts, per, burst = string.match(limits, '(%d+) (%d+) (%d+) (%d+)')
  local parsed = {concurrency = concurrency ~= '0' and tonumber(concurrency) or default.concurrency, interval = default.interval, burst = default.burst}
  if starts and starts ~= '0' then parsed.interval, parsed.burst = per / starts, tonumber(burst) end
  return parsed
end

-- Returns a gate for each of some groups, or nil if no group has a limit or a pause.
function group_gate.open(groups)
  if call('EXISTS', KEY.group_limits, KEY.group_pauses) == 0 then return nil end
  local limits = call('HMGET', KEY.group_limits, '', unpack(groups))
  local pauses, rates = call('ZMSCORE', KEY.group_pauses, unpack(groups)), call('ZMSCORE', KEY.group_rates, unpack(groups))
  local gates, default = {}, parse(limits[1], NONE)
  for i, group in ipairs(groups) do
    local own = parse(limits[i + 1], default)
    local gate = {group = group, concurrency = own.concurrency, interval = own.interval, burst = own.burst, paused_until = (pauses[i] or 0) + 0}
    if own.interval then
      -- Up to 10 ms of the rate, but less than a start, is kept for a pool that comes a little late.
      local earliest, latest = now - math.min(10000, 0.99 * own.interval), now + own.burst * own.interval
      local stored = rates[i] and math.max(rates[i] + 0, earliest) or now
      -- The stored time is past the latest possible time if the rate was raised, or the clock has
      -- gone back.
      gate.refilled_at, gate.changed = math.min(stored, latest), stored > latest
    end
    gates[i] = gate
  end
  return gates
end

-- Returns the Unix ms until which the pause or the rate lets no job start, or nil.
function group_gate.closed_until(gate)
  if gate.paused_until > clock.now then return gate.paused_until end
  local next_start = gate.interval and gate.refilled_at - (gate.burst - 1) * gate.interval
  return next_start and next_start > now and math.ceil(next_start / 1000) or nil
end

function group_gate.count_start(gate)
  if gate.interval then gate.refilled_at, gate.changed = gate.refilled_at + gate.interval, true end
end

-- Stores the rates that have changed.
function group_gate.close(gates, writes)
  for _, gate in ipairs(gates) do
    if gate.changed then batch.add(writes, 'ZADD', KEY.group_rates, digits(math.floor(gate.refilled_at)), gate.group) end
  end
end

return group_gate
