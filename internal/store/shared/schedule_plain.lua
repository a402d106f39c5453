-- The usual case of schedule.lua: new keys of one kind, no flags, no key twice,
-- and all due now or all later. It does what the rest of that script would, but
-- comes before it and defines no function, because defining the shared ones takes
-- Redis longer than storing ten jobs. In any other case it has written nothing.
--
-- Reply  0, then the times from which a delay of zero and any other delay count
if ARGV[1] == 'plain' then
  local call, sub, floor = redis.call, string.sub, math.floor
  local prefix, time = sub(KEYS[1], 1, -5), call('TIME')
  local now = time[1] * 1000 + floor(time[2] / 1000)
  local next_ms = time[2] % 1000 > 0 and now + 1 or now

  local n = (#ARGV - 3) / 3
  -- Copies of the right length, which saves growing them.
  local ids, records, members = {unpack(ARGV, 1, n)}, {unpack(ARGV, 1, 2 * n)}, {unpack(ARGV, 1, 2 * n)}
  local soonest, latest, when, score, packed = math.huge, 0, nil, nil, nil
  for i = 1, n do
    local ticket = ARGV[3 * i + 1]
    if ARGV[3 * i + 2] ~= when then
      when = ARGV[3 * i + 2]
      local due = tonumber(sub(when, 2))
      if sub(when, 1, 1) == '+' then due = due + (due > 0 and next_ms or now) end
      local high, low = floor(due / 16777216), due % 16777216
      score = string.format('%d', due)
      packed = string.char(floor(high / 65536), floor(high / 256) % 256, high % 256, floor(low / 65536), floor(low / 256) % 256, low % 256)
      if due < soonest then soonest = due end
      if due > latest then latest = due end
    end
    local id = sub(ticket, 14)
    ids[i], records[2 * i - 1], records[2 * i] = id, id, '\1' .. sub(ticket, 1, 13) .. packed .. ARGV[3 * i + 3]
    members[2 * i - 1], members[2 * i] = score, ticket
  end

  local usual, olds = soonest > now or latest <= now, call('HMGET', prefix .. 'jobs', unpack(ids))
  for i = 1, n do usual = usual and not olds[i] end
  if usual then
    local earliest = soonest < now + 2000 and tonumber(call('ZRANGE', prefix .. 'scheduled', 0, 0, 'WITHSCORES')[2] or now + 2000)
    call('SADD', prefix .. 'kinds', ARGV[3])
    if latest <= now and earliest > now then
      for i = 1, n do ids[i] = members[2 * i] end
      call('LPUSH', prefix .. 'ready', unpack(ids))
    else
      call('ZADD', prefix .. 'scheduled', unpack(members))
      if earliest and soonest < earliest then
        local namespace, queue = string.match(prefix, '^([^{]*){(.*)}:$')
        redis.pcall('PUBLISH', namespace .. 'movers', queue)
      end
    end
    call('HSET', prefix .. 'jobs', unpack(records))
    return {0, now, next_ms}
  end
end
