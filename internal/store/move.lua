-- Moves due jobs: scheduled -> ready. It reads no record.
--
-- ARGV   the most to move
-- Reply  how many moved; microseconds until the next is due (0: more are due, -1: none is scheduled)
--include queue
expect(ready, 'list')

local tickets = call('ZRANGEBYSCORE', scheduled, '-inf', digits(now), 'LIMIT', 0, ARGV[1])
if #tickets > 0 then
  call('ZREMRANGEBYRANK', scheduled, 0, #tickets - 1) -- first, because a full Redis allows it
  call('LPUSH', ready, unpack(tickets))
end

local due = call('ZRANGE', scheduled, 0, 0, 'WITHSCORES')[2]
if not due then return {#tickets, -1} end
return {#tickets, math.max(math.min(due - now, 3600000) * 1000 - micros, 0)}
