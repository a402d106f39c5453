-- The gate applies a queue's limits: its pause, rate and concurrency, and a lack of memory. flow.go
-- describes the fields of meta that it uses.
--
-- Returns how many of want jobs may start now. If anything limits the queue it also returns a
-- function to call with the number that did start, which answers with the microseconds until it is
-- worth asking again, or 0 if the gate blocked no job.
local clock, guard, notify = require('clock'), require('guard'), require('notify')
local call, meta = redis.call, KEY.meta
local now = clock.now * 1000 + clock.micros
local UNTIL_NOTIFIED, SECOND = 3600e6, 1e6

-- Reads the token bucket. Returns its tokens, the microseconds that a new token takes, and whether
-- the clock has gone back. The bucket can hold 10 ms of the rate more than the burst, but less than
-- a token more, so that a pool which wakes a little late does not waste the rate.
local function read_bucket(rate, bucket)
  if not rate then return math.huge, 0, false end
  local starts, per, burst = string.match(rate, '(%d+) (%d+) (%d+)')
  local left, counted = string.match(bucket or '', '(%S+) (%d+)')
  local interval = per / starts
  if not left then return tonumber(burst), interval, false end
  local most = burst + math.min(10000 / interval, 0.99)
  return math.min(left + math.max(now - counted, 0) / interval, most), interval, tonumber(counted) > now
end

return function(pool, want)
  local paused_until, concurrency, rate, bucket, waiter, short_of_memory =
    unpack(call('HMGET', meta, META.paused_until, META.concurrency, META.rate, META.tokens, META.token_waiter, META.short_of_memory))
  if short_of_memory and guard.is_past_margin() then return 0, function() return SECOND end end
  if short_of_memory then call('HDEL', meta, META.short_of_memory) end
  if not (paused_until or concurrency or rate) then return want end

  local pause = (paused_until or 0) * 1000 - now
  if pause > 0 then return 0, function() return math.min(pause, UNTIL_NOTIFIED) end end
  if paused_until then call('HDEL', meta, META.paused_until) end

  -- What is processing is counted afresh each time, so no crash leaves the count wrong.
  local room = concurrency and math.max(concurrency - call('HLEN', KEY.running) - call('HLEN', KEY.detached), 0) or math.huge
  local tokens, interval, clock_went_back = read_bucket(rate, bucket)
  local allowed = math.min(want, room, math.floor(tokens))

  return allowed, function(started)
    if rate and (started > 0 or clock_went_back) then
      call('HSET', meta, META.tokens, string.format('%.9f %.0f', tokens - started, now))
    end
    local held_back = started < want and started == allowed
    local needs_token = held_back and started < room

    -- A throttled pool cannot wait in BRPOPLPUSH. One throttled pool, the token waiter, waits for
    -- the next token on a timer. The others are notified when it stops waiting, or when there is
    -- room. If the token waiter dies, the first other pool to renew its lease takes a token, and
    -- becomes the waiter.
    local stops_waiting = waiter == pool and not needs_token and call('HDEL', meta, META.token_waiter) == 1
    if (stops_waiting or started < room and not waiter and not needs_token) and call('HDEL', meta, META.held_back) == 1 then
      notify('pools', TEXT.claim_only)
    end
    if not held_back then return 0 end
    if needs_token and (started > 0 or not waiter or waiter == pool) then
      call('HSET', meta, META.token_waiter, pool)
      return math.min(math.ceil((started + 1 - tokens) * interval), UNTIL_NOTIFIED)
    end
    call('HSET', meta, META.held_back, 1)
    return UNTIL_NOTIFIED
  end
end
