-- Moves due jobs, urgent ones first: scheduled -> ready. It reads no record.
--
-- ARGV   the most to move
-- Reply  how many moved; microseconds until the next job is due, and until the next tick
--        of a recurring one (0: due now, -1: there is none)
--include queue
local function until_first(key)
  local due = redis.pcall('ZRANGE', key, 0, 0, 'WITHSCORES')[2] -- damaged ticks must not hold up jobs
  return due and math.max(math.min(due - now, 3600000) * 1000 - micros, 0) or -1
end

local function move(from, to, most)
  local tickets = call('ZRANGEBYSCORE', from, '-inf', digits(now), 'LIMIT', 0, most)
  if #tickets > 0 then
    expect(to, 'list')
    call('ZREMRANGEBYRANK', from, 0, #tickets - 1) -- first, because a full Redis allows it
    call('LPUSH', to, unpack(tickets))
  end
  return #tickets, until_first(from)
end

expect(ready, 'list')
local urgent_moved, next_urgent, next_tick = 0, -1, -1
if call('EXISTS', scheduled_urgent, ticks) > 0 then
  urgent_moved, next_urgent = move(scheduled_urgent, ready_urgent, ARGV[1])
  if urgent_moved > 0 then ring() end
  next_tick = until_first(ticks)
end

local moved, next_job = move(scheduled, ready, ARGV[1] - urgent_moved)
if next_job < 0 or (next_urgent >= 0 and next_urgent < next_job) then next_job = next_urgent end
return {urgent_moved + moved, next_job, next_tick}
