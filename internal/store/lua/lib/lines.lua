-- The lines of all groups are one sorted set, in the order of its entries' bytes.
-- An entry is a group, a rank, a place and an id. The ranks are:
--
--   front  an urgent job that is ready
--   line   any other job, also while it is scheduled. One that has yet to fall due has its
--          due time as its place, so it is behind all that are ready
--   aside  an unordered job that is urgent and scheduled, or waits for a retry. It blocks only
--          the ordered jobs behind its place
--
-- A job of a group has one entry, unless it is processing or dead. But an ordered job that dies keeps
-- its entry, and so holds the line. A ready job of a group is in no list. A script that fails can
-- leave an entry behind, so each entry is checked against its record before it is used.
local batch, clock, lanes, pack_time = require('batch'), require('clock'), require('lanes'), require('pack_time')
local reader, records = require('reader'), require('records')
local call, sub, key = redis.call, string.sub, KEY.group_lines
local lines = {}

local function is_urgent(record) return string.byte(record, RECORD.lane) == LANE.urgent end

-- Returns the rank of a job that is ready or, if there is a due time, scheduled for then.
function lines.rank(record, due)
  if not due then return is_urgent(record) and RANK.front or RANK.line end
  local aside = not records.is_ordered(record) and (is_urgent(record) or records.joined(record) < due)
  return aside and RANK.aside or RANK.line
end

function lines.entry(group, rank, record, id) return group .. rank .. sub(record, RECORD.place, RECORD.group_size - 1) .. id end

-- A rank begins with a zero byte, which no group's name has.
local function rank_at(entry) return string.find(entry, '\0', 1, true) end

function lines.group_of(entry) return sub(entry, 1, rank_at(entry) - 1) end

function lines.add(writes, group, record, id, due)
  batch.add(writes, 'ZADD', key, '0', lines.entry(group, lines.rank(record, due), record, id))
end

-- Removes a job's entry, whichever rank it has.
function lines.remove(writes, group, record, id)
  batch.add(writes, 'ZREM', key, lines.entry(group, lines.rank(record), record, id), lines.entry(group, RANK.aside, record, id))
end

-- Whether a job that dies is to hold its line.
function lines.would_hold(record)
  return records.has(record, FLAG.ordered) and not records.has(record, FLAG.skip_dead)
    and records.cause(record) ~= CAUSE.expired and records.joined(record) > 0
end

-- Whether a dead job holds its line.
function lines.is_held_by(record, ticket)
  return records.has(record, FLAG.ordered) and (call('ZSCORE', KEY.dead_spared, ticket) or 0) + 0 >= LIMIT.never + 0
end

-- The last place given to a job that was due. Places only rise, so order outlasts a clock that goes
-- back.
local last_joined

local function latest_micros()
  last_joined = last_joined or (call('HGET', KEY.meta, META.last_joined) or 0) + 0
  return math.max(last_joined, clock.now * 1000 + clock.micros - 1)
end

-- Returns the Unix ms of the back of every line. Places after it are those of jobs that have yet to
-- fall due.
function lines.back() return math.floor((latest_micros() + 1) / 1000) end

-- Whether a job's place lies in the future. Such a job is not ready: if it is in no other state, it
-- has lost its ticket.
function lines.is_ahead(record)
  local joined = records.joined(record)
  return joined > clock.now and joined > lines.back()
end

-- Returns the record with a place. A job keeps the place that it has, unless that place is in the
-- future and the job is ready.
function lines.with_place(record, due)
  local joined = records.joined(record)
  if due then return joined > 0 and record or records.with_joined(record, math.max(due, lines.back() + 1), 0) end
  if joined > 0 and not lines.is_ahead(record) then return record end
  last_joined = latest_micros() + 1
  local micros = last_joined % 1000
  return records.with_joined(record, (last_joined - micros) / 1000, micros)
end

-- Call this after with_place.
function lines.save_back()
  if last_joined then call('HSET', KEY.meta, META.last_joined, string.format('%d', last_joined)) end
end

-- lines.first returns a group's first entries, and lines.aside its first entries of the rank aside.
-- most is the limit, as a string. With from, lines.first starts at that rank.
function lines.first(group, most, from)
  return call('ZRANGEBYLEX', key, '[' .. group .. (from or RANK.front), '(' .. group .. RANK.aside, 'LIMIT', '0', most)
end
function lines.aside(group, most) return call('ZRANGEBYLEX', key, '[' .. group .. RANK.aside, '(' .. group .. RANK.past, 'LIMIT', '0', most) end

function lines.place_of(job) return sub(job.entry, -#job.id - SIZE.place, -#job.id - 1) end

-- Returns the job of each entry, with its entry, id and record. Unless the entry is stale, the job
-- also has its state. There may be fewer jobs than entries, since reading stops when the script's
-- read budget is spent.
function lines.read(entries)
  if #entries == 0 then return {} end
  local ids = {unpack(entries)} -- sized at once
  for i = 1, #entries do ids[i] = sub(entries[i], rank_at(entries[i]) + #RANK.line + SIZE.place) end
  local stored = reader.records(ids)
  local jobs, n = {}, #stored
  local tickets, owners = {unpack(ids, 1, n)}, call('HMGET', KEY.running, unpack(ids, 1, n))
  for i = 1, n do
    local record = stored[i]
    jobs[i] = {entry = entries[i], id = ids[i], record = record, state = false}
    local is_current = record and sub(record, RECORD.place, RECORD.group_size - 1) == lines.place_of(jobs[i])
    local is_dead = is_current and records.is_dead(record)
    tickets[i] = is_current and not is_dead and records.ticket(record, ids[i]) or ''
    if is_dead and lines.is_held_by(record, records.ticket(record, ids[i])) then jobs[i].state = STATE.dead end
  end
  local scores = call('ZMSCORE', lanes.plain.scheduled, unpack(tickets))
  for i = 1, n do
    if tickets[i] ~= '' then
      local score = scores[i] or is_urgent(stored[i]) and call('ZSCORE', lanes.urgent.scheduled, tickets[i])
      jobs[i].state = score and STATE.scheduled or owners[i] and STATE.processing or STATE.ready
    end
  end
  return jobs
end

-- Returns how many entries a group has, and how many of their jobs have joined its line and are not
-- aside.
function lines.count(group)
  local from = '[' .. group .. RANK.front
  return call('ZLEXCOUNT', key, from, '(' .. group .. RANK.past),
    call('ZLEXCOUNT', key, from, '(' .. group .. RANK.line .. pack_time(lines.back() + 1))
end

return lines
