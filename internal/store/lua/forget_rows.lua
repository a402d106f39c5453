-- Sets the marks of rows that were deleted from their outbox to expire, at a time when no call that
-- carries those rows can still be accepted.
local clock, digits = require('clock'), require('digits')
local call, key = redis.call, KEY.forwarded

-- This is the first write, and needs no memory, so a full Redis lets the rest run.
call('DEL', KEYS[1])
local over = call('ZCOUNT', key, '-inf', digits(clock.now))
if over > 0 then call('ZREMRANGEBYRANK', key, '0', math.min(over, LIMIT.move) - 1) end

local forget_at, args = digits(clock.now + LIMIT.keep_deleted_marks), {}
for i, mark in ipairs(ARG.marks) do args[2 * i - 1], args[2 * i] = forget_at, mark end
call('ZADD', key, 'XX', unpack(args))
return REPLY{}
