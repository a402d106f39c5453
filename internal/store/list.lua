-- Reads one page of one of a queue's keys.
--
-- ARGV   the key's name, its type, the page's size, and where to go on from: for a zset the last score
--        and ticket, for a list the number of tickets passed, for a hash a cursor
-- Reply  for a hash the next cursor, otherwise 1 if the page was full; then for each entry: its ticket,
--        its score, and the description of its job (empty if the ticket is stale)
--include queue record describe
local key, kind, size, position, after = prefix .. ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4], ARGV[5]

-- Lua's < follows the server's locale; a zset is in the order of bytes.
local function at_most(a, b)
  for i = 1, math.min(#a, #b) do
    if byte(a, i) ~= byte(b, i) then return byte(a, i) < byte(b, i) end
  end
  return #a <= #b
end

-- Finds the rank after the last ticket listed, which may be gone, among any number with its score.
local function next_rank()
  local low, high = call('ZCOUNT', key, '-inf', '(' .. position), call('ZCOUNT', key, '-inf', position)
  while low < high do
    local middle = floor((low + high) / 2)
    if at_most(call('ZRANGE', key, middle, middle)[1], after) then low = middle + 1 else high = middle end
  end
  return low
end

local reply = {0}

local function add(ticket, score)
  local id = id_of(ticket)
  local record = call('HGET', jobs, id)
  reply[#reply + 1] = {ticket, score, is_live(ticket, record) and describe(id, record) or {}}
end

if kind == 'hash' then
  local cursor, entries = unpack(call('HSCAN', key, position, 'COUNT', size))
  for i = 1, #entries, 2 do reply[#reply + 1] = {'', 0, describe(entries[i], entries[i + 1])} end
  reply[1] = cursor
  return reply
end

if kind == 'zset' then
  local first = next_rank()
  local entries = call('ZRANGE', key, first, first + size - 1, 'WITHSCORES')
  for i = 1, #entries, 2 do add(entries[i], entries[i + 1]) end
else
  local last = call('LLEN', key) - position - 1
  local tickets = last >= 0 and call('LRANGE', key, math.max(last - size + 1, 0), last) or {}
  for i = #tickets, 1, -1 do add(tickets[i], 0) end
end
reply[1] = #reply > size and '1' or '0'
return reply
