-- Reads one page of one of a queue's keys.
local describe, lines, reader, records = require('describe'), require('lines'), require('reader'), require('records')
local tags = require('tags')
local call, byte = redis.call, string.byte
local key, size, position = KEY.prefix .. ARG.key, ARG.size, ARG.position

-- Lua's < follows the server's locale; a sorted set is in the order of bytes.
local function at_most(a, b)
  for i = 1, math.min(#a, #b) do
    if byte(a, i) ~= byte(b, i) then return byte(a, i) < byte(b, i) end
  end
  return #a <= #b
end

-- Finds the rank after the last ticket listed, which may be gone, among any number of tickets with
-- the same score.
local function next_rank()
  local low, high = call('ZCOUNT', key, '-inf', '(' .. position), call('ZCOUNT', key, '-inf', position)
  while low < high do
    local middle = math.floor((low + high) / 2)
    if at_most(call('ZRANGE', key, middle, middle)[1], ARG.after) then low = middle + 1 else high = middle end
  end
  return low
end

-- Finds how many tickets of a list now lie before the next to read. Claims have taken some from the
-- front, and if they took the last ticket listed, they took all the tickets before it. Far from the
-- front the search would take too long.
local function tickets_passed()
  local passed, SEARCHED = tonumber(position), 100000
  if ARG.after == '' or call('LINDEX', key, -passed) == ARG.after then return passed end
  local index = call('LPOS', key, ARG.after, 'RANK', -1, 'MAXLEN', SEARCHED)
  if index then return call('LLEN', key) - index end
  return passed < SEARCHED and 0 or passed
end

local page, passed = {}, false

local function add(ticket, score)
  if reader.is_full() then return end
  local id = records.id_of(ticket)
  local record = reader.record(id)
  table.insert(page, ROW.listed{ticket = ticket, score = score, job = records.is_live(ticket, record) and describe(id, record)})
end

if ARG.type == 'hash' then
  local cursor, entries = reader.scan('HSCAN', key, position, size)
  for i = 1, #entries, 2 do table.insert(page, ROW.listed{ticket = false, score = false, job = describe(entries[i], entries[i + 1])}) end
  return REPLY{more = cursor ~= '0', cursor = cursor, passed = false, page = page}
end

if key == KEY.tag_jobs then
  -- The pending and the dead jobs are merged by id, so that a job which dies or is revived keeps
  -- its place.
  local ids = {}
  for _, role in ipairs({tags.pending, tags.dead}) do
    for _, id in ipairs(tags.first(ARG.tag, role, size, ARG.after)) do table.insert(ids, id) end
  end
  table.sort(ids, function(a, b) return not at_most(b, a) end)
  for i = 1, math.min(#ids, size) do
    if reader.is_full() then break end
    local record = reader.record(ids[i])
    page[i] = ROW.listed{ticket = ids[i], score = false, job = record and describe(ids[i], record)}
  end
elseif key == KEY.group_lines then
  local from = ARG.after ~= '' and '(' .. ARG.after or '[' .. ARG.group .. RANK.front
  local entries = call('ZRANGEBYLEX', key, from, ARG.group ~= '' and '(' .. ARG.group .. RANK.past or '+', 'LIMIT', '0', size)
  for i, job in ipairs(lines.read(entries)) do
    page[i] = ROW.listed{ticket = job.entry, score = false, job = job.state == STATE.ready and describe(job.id, job.record)}
  end
elseif ARG.type == 'zset' then
  local first = next_rank()
  local entries = call('ZRANGE', key, first, first + size - 1, 'WITHSCORES')
  for i = 1, #entries, 2 do add(entries[i], entries[i + 1]) end
else
  passed = tickets_passed()
  local last = call('LLEN', key) - passed - 1
  local tickets = last >= 0 and call('LRANGE', key, math.max(last - size + 1, 0), last) or {}
  for i = #tickets, 1, -1 do add(tickets[i], false) end
end
return REPLY{more = #page == size or reader.is_full(), cursor = false, passed = passed, page = page}
