-- Pause, rate and concurrency. flow.go describes the fields of meta that set them. The gate's own are
-- 'tokens' (how many, and when counted), 'token waiter' (a pool) and 'held back' (some pool awaits a nudge).

-- Returns how many of want jobs may start now. If anything limits the queue it also
-- returns a function to call with the number that did start, which answers with the
-- microseconds until it is worth asking again, or 0 if the gate held nothing back.
local function open_gate(pool, want)
  local flow = call('HMGET', meta, 'paused until', 'concurrency', 'rate', 'tokens', 'token waiter')
  if not (flow[1] or flow[2] or flow[3]) then return want end
  local UNTIL_NUDGED, CLAIM_ONLY, now_micros = 3600e6, '\n', now * 1000 + micros

  local pause = (flow[1] or 0) * 1000 - now_micros
  if pause > 0 then return 0, function() return math.min(pause, UNTIL_NUDGED) end end
  if flow[1] then call('HDEL', meta, 'paused until') end

  -- What is processing is counted afresh each time, so no crash leaves the count wrong.
  local room = flow[2] and math.max(flow[2] - call('HLEN', running) - call('HLEN', detached), 0) or math.huge

  -- A token bucket. It holds up to 10 ms more than the burst, but less than a token
  -- more, so that a pool which wakes a little late does not waste the rate.
  local tokens, interval, clock_went_back = math.huge, 0, false
  if flow[3] then
    local starts, per, burst = string.match(flow[3], '(%d+) (%d+) (%d+)')
    local left, counted = string.match(flow[4] or '', '(%S+) (%d+)')
    interval, clock_went_back = per / starts, counted and tonumber(counted) > now_micros
    tokens = left and math.min(left + math.max(now_micros - counted, 0) / interval, burst + math.min(10000 / interval, 0.99)) or tonumber(burst)
  end

  local allowed = math.min(want, room, floor(tokens))
  return allowed, function(started)
    if flow[3] and (started > 0 or clock_went_back) then
      call('HSET', meta, 'tokens', string.format('%.9f %.0f', tokens - started, now_micros))
    end
    local held = started < want and started == allowed
    local for_token = held and started < room

    -- A pool that is held back cannot wait in BRPOPLPUSH. One of them waits for the next
    -- token by its timer. The others are told when it gives that up, or when there is room.
    -- If it dies, the first of them to renew its lease takes a token, and with that its place.
    local waiter = flow[5]
    local gives_up = waiter == pool and not for_token and call('HDEL', meta, 'token waiter') == 1
    if (gives_up or started < room and not waiter and not for_token) and call('HDEL', meta, 'held back') == 1 then
      nudge('pools', CLAIM_ONLY)
    end
    if not held then return 0 end
    if for_token and (started > 0 or not waiter or waiter == pool) then
      call('HSET', meta, 'token waiter', pool)
      return math.min(math.ceil((started + 1 - tokens) * interval), UNTIL_NUDGED)
    end
    call('HSET', meta, 'held back', 1)
    return UNTIL_NUDGED
  end
end
