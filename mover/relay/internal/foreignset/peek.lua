-- Reads the first members of an application's sorted set, and changes nothing.
local call, set = redis.call, KEYS[1]
local millis_from, room, bytes = ARG.millis_from, ARG.members, ARG.bytes

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local latest = now - ARG.offset

-- Ranks below `seconds` hold scores in seconds. Each unit has its own due members, at its front.
local size = call('ZCARD', set)
local seconds = size - call('ZCOUNT', set, millis_from, '+inf')
local due_seconds = math.min(seconds, call('ZCOUNT', set, '-inf', string.format('%.3f', latest / 1000)))
local due_millis = call('ZCOUNT', set, millis_from, string.format('%.0f', latest))
local members = {}

-- A member's size is known only once it is read, so the pages start small.
local function take(rank, stop)
  local page = 1
  while rank < stop and room > 0 and bytes > 0 do
    local n = math.min(page, stop - rank, room)
    local items = call('ZRANGE', set, string.format('%d', rank), string.format('%d', rank + n - 1), 'WITHSCORES')
    for i = 1, #items, 2 do
      if bytes <= 0 then return end
      members[#members + 1] = ROW.member{member = items[i], score = items[i + 1]}
      bytes = bytes - #items[i]
    end
    rank, room, page = rank + n, room - n, math.min(2 * page, 16)
  end
end

take(0, due_seconds)
take(seconds, seconds + due_millis)
if ARG.not_due_too then
  take(due_seconds, seconds)
  take(seconds + due_millis, size)
end
return REPLY{now = now, size = size, due = due_seconds + due_millis, members = members}
