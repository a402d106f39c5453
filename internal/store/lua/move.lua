-- Moves due jobs, urgent ones first: scheduled -> ready. It also ends the holds of groups whose
-- time has come. It reads records only where the queue has groups.
local batch, clock, digits, enter = require('batch'), require('clock'), require('digits'), require('enter')
local guard, lanes, lines, next_due = require('guard'), require('lanes'), require('lines'), require('next_due')
local reader, records, turns = require('reader'), require('records'), require('turns')
local call = redis.call

-- Takes tickets that have just left a sorted set, with their ids and records. Makes ready the live
-- tickets whose job has a group, and returns the other tickets.
--
-- Most such jobs are in their group's line already, and only need their group to get a turn.
local function join(tickets, ids, stored)
  local others, groups, entries, indexes, n = {}, {}, {}, {}, 0
  for i = 1, #tickets do
    local record = stored[i]
    local group = records.group(record)
    if group and records.is_live(tickets[i], record) then
      n = n + 1
      groups[n], entries[n], indexes[n] = group, lines.entry(group, lines.rank(record), record, ids[i]), i
    else
      others[#others + 1] = tickets[i]
    end
  end
  if n == 0 then return others end

  local present, writes, entering = redis.call('ZMSCORE', KEY.group_lines, unpack(entries)), batch.new(), {}
  for j = 1, n do
    local id, record = ids[indexes[j]], stored[indexes[j]]
    if not present[j] or records.joined(record) > clock.now then
      lines.remove(writes, groups[j], record, id)
      table.insert(entering, {id = id, record = record, to = 'front'})
    end
  end
  batch.run(writes)
  turns.give(groups)
  enter(entering)
  return others
end

local any_groups = call('EXISTS', KEY.group_lines, KEY.group_held) > 0
if any_groups then
  guard.check_types()
  guard.allow_when_full()
  turns.end_due_holds()
end
guard.expect(KEY.ready, 'list')

local moved, soonest = 0, any_groups and next_due.first(KEY.group_held) or nil
for _, lane in ipairs(lanes.in_order) do
  local tickets = call('ZRANGEBYSCORE', lane.scheduled, '-inf', digits(clock.now), 'LIMIT', '0', LIMIT.move - moved)
  if #tickets > 0 then
    guard.expect(lane.ready, 'list')
    local ids, stored = {}, nil
    if any_groups then
      for i, ticket in ipairs(tickets) do ids[i] = string.sub(ticket, TICKET.id) end
      stored = reader.records(ids)
      tickets = {unpack(tickets, 1, #stored)}
    end
    call('ZREMRANGEBYRANK', lane.scheduled, '0', #tickets - 1) -- first, because a full Redis allows it
    lanes.make_ready(lane.ready, stored and join(tickets, ids, stored) or tickets, 'back')
    moved = moved + #tickets
  end
  local due = next_due.after_move(lane.scheduled, lane == lanes.plain and not reader.is_full() and moved or 0)
  if due and due < (soonest or math.huge) then soonest = due end
end
local micros_until = next_due.micros_until
return REPLY{
  moved = moved,
  next = ROW.upcoming{job = micros_until(soonest), tick = micros_until(next_due.first(KEY.ticks)), tags = micros_until(next_due.first(KEY.tag_due)) == 0},
}
