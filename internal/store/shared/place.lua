-- Puts tickets where their due time says. Call flush_placed to write them.
local to_schedule, to_ready, earliest, sooner = {}, {}, nil, false

-- Reads "@<Unix ms>" or "+<delay in ms>". A delay starts at the next whole
-- millisecond, so that it is never cut short.
local function due_of(when)
  local n = tonumber(sub(when, 2))
  if byte(when) == 64 then return n end
  if n > 0 and micros > 0 then return now + 1 + n end
  return now + n
end

local function place(ticket, due, score)
  -- The mover looks every second, so it finds a later job in time by itself.
  if due < now + 2000 then
    if not earliest then
      expect(ready, 'list')
      earliest = tonumber(call('ZRANGE', scheduled, 0, 0, 'WITHSCORES')[2] or now + 2000)
    end
    -- A due job may skip the mover, but not overtake jobs that wait for it.
    if due <= now and earliest > now then
      to_ready[#to_ready + 1] = ticket
      return
    end
    sooner = sooner or due < earliest
  end
  local n = #to_schedule
  to_schedule[n + 1], to_schedule[n + 2] = score or digits(due), ticket
end

local function flush_placed()
  if #to_schedule > 0 then call('ZADD', scheduled, unpack(to_schedule)) end
  if #to_ready > 0 then call('LPUSH', ready, unpack(to_ready)) end
  if sooner then nudge('movers') end
  to_schedule, to_ready, sooner = {}, {}, false
end
