-- Reads the first members of an application's sorted set, and changes nothing.
local call, set = redis.call, KEYS[1]
local bands, members_left, bytes_left = {unpack(ARG.bands)}, ARG.members, ARG.bytes

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local latest = now - ARG.offset

-- A band's members have the ranks from `first` to before `stop`. Its due members come first.
local size, due, doubtful, first_doubtful = call('ZCARD', set), 0, 0, false
local stop = size
for i = #bands, 1, -1 do
  local band = bands[i]
  band.first = i > 1 and stop > 0 and call('ZCOUNT', set, '-inf', '(' .. band.from) or 0
  band.stop, band.due = stop, 0
  stop = band.first
  local n = band.stop - band.first
  if n > 0 and band.per_second > 0 then
    local last = band.per_second == 1 and string.format('%.3f', latest / 1000) or string.format('%.0f', latest * (band.per_second / 1000))
    band.due = math.min(n, call('ZCOUNT', set, band.from, last))
  elseif n > 0 and band.from ~= 'inf' then
    local rank = string.format('%d', band.first)
    doubtful, first_doubtful = doubtful + n, call('ZRANGE', set, rank, rank, 'WITHSCORES')[2]
  end
  due = due + band.due
end
local members = {}

-- Adds the members with the ranks from `rank` to before `stop_rank`. A member's size is known only
-- once it is read, so the pages start small.
local function take(rank, stop_rank)
  local page = 1
  while rank < stop_rank and members_left > 0 and bytes_left > 0 do
    local n = math.min(page, stop_rank - rank, members_left)
    local items = call('ZRANGE', set, string.format('%d', rank), string.format('%d', rank + n - 1), 'WITHSCORES')
    for i = 1, #items, 2 do
      if bytes_left <= 0 then return end
      members[#members + 1] = ROW.member{member = items[i], score = items[i + 1]}
      bytes_left = bytes_left - #items[i]
    end
    rank, members_left, page = rank + n, members_left - n, math.min(2 * page, 16)
  end
end

for _, band in ipairs(bands) do take(band.first, band.first + band.due) end
for _, band in ipairs(ARG.not_due_too and bands or {}) do take(band.first + band.due, band.stop) end
return REPLY{now = now, size = size, due = due, doubtful = doubtful, first_doubtful = first_doubtful, members = members}
