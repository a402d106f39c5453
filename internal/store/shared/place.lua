-- Puts tickets where their lane and due time say. Call flush_placed to write them.
local lanes, sooner = {}, false

-- Reads "@<Unix ms>" or "+<delay in ms>". A delay starts at the next whole
-- millisecond, so that it is never cut short.
local function due_of(when)
  local n = tonumber(sub(when, 2))
  if byte(when) == 64 then return n end
  if n > 0 and micros > 0 then return now + 1 + n end
  return now + n
end

local function place(ticket, due, score)
  local urgent = byte(ticket, 13) == URGENT
  local lane = lanes[urgent]
  if not lane then
    lane = {set = urgent and scheduled_urgent or scheduled, list = urgent and ready_urgent or ready, later = {}, due = {}}
    lanes[urgent] = lane
  end
  -- The mover looks every second, so it finds a later job in time by itself.
  if due < now + 2000 then
    if not lane.earliest then
      expect(lane.list, 'list')
      lane.earliest = tonumber(call('ZRANGE', lane.set, 0, 0, 'WITHSCORES')[2] or now + 2000)
    end
    -- A due job may skip the mover, but not overtake jobs that wait for it.
    if due <= now and lane.earliest > now then
      lane.due[#lane.due + 1] = ticket
      return
    end
    sooner = sooner or due < lane.earliest
  end
  local later = lane.later
  local n = #later
  later[n + 1], later[n + 2] = score or digits(due), ticket
end

local function flush_placed()
  for urgent, lane in pairs(lanes) do
    if #lane.later > 0 then call('ZADD', lane.set, unpack(lane.later)) end
    if #lane.due > 0 then
      call('LPUSH', lane.list, unpack(lane.due))
      if urgent then ring() end
    end
  end
  if sooner then nudge('movers') end
  lanes, sooner = {}, false
end
