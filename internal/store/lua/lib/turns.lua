-- The order in which groups are served. A group that may have a job to start is in one of three sets:
--
--   turns     it waits for a worker. The group '' stands for the jobs without a group
--   held      it waits for a time or, with the score LIMIT.never, for one of its runs or its pause
--             to end
--   suspects  it waits for a pool that may run a suspect
--
-- A needless turn is harmless: the claim finds nothing, and drops it.
local clock, digits, lanes, next_due = require('clock'), require('digits'), require('lanes'), require('next_due')
local notify = require('notify')
local call, key, held = redis.call, KEY.group_turns, KEY.group_held
local turns = {}

-- Puts groups at the back, unless they have a turn.
function turns.append(groups)
  if #groups == 0 then return end
  local score, args, n = digits(call('HINCRBY', KEY.meta, META.turns, '1')), {}, 0
  for i = 1, #groups do
    if groups[i] ~= groups[i - 1] then args[n + 1], args[n + 2], n = score, groups[i], n + 2 end
  end
  call('ZADD', key, 'NX', unpack(args))
end

-- Like turns.append, for use outside a claim: it also wakes idle pools.
function turns.give(groups)
  if #groups == 0 then return end
  turns.append(groups)
  lanes.wake_idle_pools()
end

-- Removes and returns the next groups.
function turns.take(n)
  local last = digits(n - 1)
  local groups = call('ZRANGE', key, '0', last)
  if #groups > 0 then call('ZREMRANGEBYRANK', key, '0', last) end
  return groups
end

-- The group that was served last stays behind any group that gets a turn before the next claim. So
-- the next free worker goes to a newcomer, and not to a backlog again.
function turns.keep_last(group) call('ZADD', key, 'XX', 'inf', group) end

function turns.settle_last()
  local last = call('ZRANGEBYSCORE', key, 'inf', 'inf')[1]
  if last then call('ZADD', key, digits(call('HINCRBY', KEY.meta, META.turns, '1')), last) end
end

-- Holds groups. Takes a flat list of times, as text, and groups. The mover ends each hold at its
-- time.
function turns.hold(times_and_groups)
  if #times_and_groups == 0 then return end
  local before = next_due.first(held) or math.huge
  call('ZADD', held, unpack(times_and_groups))
  local first = next_due.first(held)
  if first < before and first < clock.now + LIMIT.wake_mover_within then notify('movers') end
end

-- Gives a turn to groups that are held.
function turns.end_holds(groups)
  if #groups == 0 then return end
  call('ZREM', held, unpack(groups))
  turns.give(groups)
end

function turns.end_due_holds() turns.end_holds(call('ZRANGEBYSCORE', held, '-inf', digits(clock.now), 'LIMIT', '0', LIMIT.move_text)) end

return turns
