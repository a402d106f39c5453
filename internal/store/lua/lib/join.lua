-- Takes tickets that have just left a sorted set, with their ids and records. Makes
-- ready the live ones that are of a group, and returns the others.
--
-- Most have their entry already, and only need their group to get a turn.
local batch, clock, enter = require('batch'), require('clock'), require('enter')
local extension, lines, records, turns = require('extension'), require('lines'), require('records'), require('turns')

return function(tickets, ids, stored)
  local others, groups, entries, indexes, n = {}, {}, {}, {}, 0
  for i = 1, #tickets do
    local record = stored[i]
    local group = extension.group(record)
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
    if not present[j] or extension.joined(record) > clock.now then
      lines.remove(writes, groups[j], record, id)
      table.insert(entering, {id = id, record = record, to = 'front'})
    end
  end
  batch.run(writes)
  turns.give(groups)
  enter(entering)
  return others
end
