-- Changes the pause or the limits of a queue, of one of its groups, or of every group.
--
-- A pause is never shortened, so a handler cannot undo an operator's. A change to the default
-- limits affects every held group, and takes one call for each page of held groups. The scan's cursor
-- is in meta, so that setting the same limits again finishes a scan that was cut short, and
-- otherwise does nothing.
local calls = require('calls')
local digits, due_time, guard, notify = require('digits'), require('due_time'), require('guard'), require('notify')
local turns = require('turns')
local call, meta, group = redis.call, KEY.meta, ARG.group

local function pause_end(old) return digits(math.max(due_time(ARG.pause_until), tonumber(old or 0))) end

local function set_queue_field(field, value)
  if value == call('HGET', meta, field) then return end
  if value then call('HSET', meta, field, value) else call('HDEL', meta, field) end
  call('HDEL', meta, META.token_waiter)
  notify('pools')
end

local function change_queue()
  if ARG.pause_until ~= '' then call('HSET', meta, META.paused_until, pause_end(call('HGET', meta, META.paused_until))) end
  if ARG.resume then set_queue_field(META.paused_until, false) end
  if ARG.concurrency ~= '' then set_queue_field(META.concurrency, ARG.concurrency ~= '0' and ARG.concurrency) end
  if ARG.capacity ~= '' then set_queue_field(META.capacity, ARG.capacity ~= '0' and ARG.capacity) end
  if ARG.slack ~= '' then set_queue_field(META.slack, ARG.slack ~= '0' and ARG.slack) end
  if ARG.rate ~= '' then set_queue_field(META.rate, ARG.rate ~= TEXT.no_rate and ARG.rate) end
  if ARG.rate == TEXT.no_rate then call('HDEL', meta, META.tokens) end
end

local function change_group()
  if ARG.pause_until ~= '' then call('ZADD', KEY.group_pauses, pause_end(call('ZSCORE', KEY.group_pauses, group)), group) end
  if ARG.resume then call('ZREM', KEY.group_pauses, group) end
  if ARG.concurrency .. ARG.rate == '' then return end
  local no_limits = '0 ' .. TEXT.no_rate
  local old = call('HGET', KEY.group_limits, group) or no_limits
  local concurrency, rate = string.match(old, '^(%S+) (.*)')
  local limits = (ARG.concurrency ~= '' and ARG.concurrency or concurrency) .. ' ' .. (ARG.rate ~= '' and ARG.rate or rate)
  if group == '' and limits ~= old then call('HSET', meta, META.held_cursor, '0') end
  if limits == no_limits then call('HDEL', KEY.group_limits, group) else call('HSET', KEY.group_limits, group, limits) end
end

local earlier = calls.earlier_reply()
if earlier then return earlier end
guard.check_types()
guard.allow_when_full()

if not ARG.of_groups then
  change_queue()
  return calls.keep(REPLY{more = false})
end
change_group()

-- Give a turn to the held groups that the change may release, so that a claim checks them again.
local cursor = group == '' and call('HGET', meta, META.held_cursor)
if cursor then
  local page, held = call('ZSCAN', KEY.group_held, cursor, 'COUNT', LIMIT.batch), {}
  for i = 1, #page[2], 2 do table.insert(held, page[2][i]) end
  turns.end_holds(held)
  cursor = page[1] ~= '0' and page[1]
  if cursor then call('HSET', meta, META.held_cursor, cursor) else call('HDEL', meta, META.held_cursor) end
elseif group ~= '' and ARG.pause_until == '' and call('ZSCORE', KEY.group_held, group) then
  turns.end_holds({group})
end
return calls.keep(REPLY{more = cursor ~= false})
