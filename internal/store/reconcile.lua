-- Reads what some of a pool's lists hold, so that it can compare them with what it runs.
--
-- ARGV   pool, first list, number of lists
-- Reply  the first list not read, ms that the earliest scheduled job or tick is overdue,
--        then for each ticket: the ticket, its list, 1 if its handler is to be interrupted
--include queue processing
local pool, n, last = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

local reply, seen = {0, 0}, 0
while n < last and seen < 700 do
  local tickets = call('LRANGE', list_key(pool, n), 0, -1)
  seen = seen + #tickets + 1
  local owners = #tickets > 0 and call('HMGET', detached, unpack(tickets))
  for i, ticket in ipairs(tickets) do
    local at = #reply
    reply[at + 1], reply[at + 2], reply[at + 3] = ticket, n, owners[i] and byte(owners[i]) == 33 and 1 or 0
  end
  n = n + 1
end

reply[1] = n
for _, key in ipairs({scheduled, scheduled_urgent, ticks}) do
  reply[2] = math.max(reply[2], now - (redis.pcall('ZRANGE', key, 0, 0, 'WITHSCORES')[2] or now))
end
return reply
