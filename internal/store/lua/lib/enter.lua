-- The only way for jobs to enter a state: stores jobs' records, and puts their tickets where they
-- wait.
--
-- Each job has an id, a record with a fresh stamp, and a destination in `to`:
--
--   'line'       ready if it is due by `at`, else scheduled
--   'scheduled'  scheduled at `at`, even if that has passed
--   'front'      the front of ready, or of the suspects; the last of a batch ends up first
--   'dead'       dead now or, for a job that is imported, since `at`
--   'same'       where it is, since the record still has the job's live ticket
--
-- A job of a group also enters its line, at the place that it has or else at a new place. While the
-- job is ready, it is only in the line, and in no list.
--
-- Its `payload` is the bytes to store externally, false to delete those, or nil to leave them.
--
-- The order of the writes matters if the script fails between two. What a record depends on is
-- written before the record, so no job runs without its payload and no tag ends without its job.
-- What lets a job start is written after the record, so no job starts early.
local batch, clock, conclude, digits = require('batch'), require('clock'), require('conclude'), require('digits')
local lanes, lines, next_due, notify = require('lanes'), require('lines'), require('next_due'), require('notify')
local records, tags, turns = require('records'), require('tags'), require('turns')
local now = clock.now

return function(jobs)
  if #jobs == 0 then return end
  local before, after, earliest, wake_mover = batch.new(), batch.new(), {}, false
  local new_records = batch.command(after, 'HSET', KEY.jobs)
  local to_back, to_front = {}, {} -- lists of tickets, by the key of their ready list

  local function append(lists, key, ticket)
    lists[key] = lists[key] or {}
    table.insert(lists[key], ticket)
  end

  local function put_in_line(ticket, lane, due)
    -- The mover polls, so it finds a later job in time by itself.
    if due < now + LIMIT.wake_mover_within then
      earliest[lane] = earliest[lane] or next_due.first(lane.scheduled) or math.huge
      -- A due job may skip the mover, but not overtake due jobs that wait for the mover.
      if due <= now and earliest[lane] > now then return append(to_back, lane.ready, ticket) end
      wake_mover = wake_mover or due < earliest[lane]
    end
    batch.add(before, 'ZADD', lane.scheduled, digits(due), ticket)
  end

  local woken, any_grouped, dying, waited_for = {}, false, {}, {}

  -- Returns whether the job is ready.
  local function put_in_group(job, group)
    local due = (job.to == 'scheduled' or job.to == 'line' and job.at > now) and job.at
    job.record = lines.with_place(job.record, due)
    any_grouped = true
    lines.add(after, group, job.record, job.id, due)
    if not due then table.insert(woken, group) end
    return not due
  end

  local function put_among_dead(job, ticket)
    batch.add(before, 'ZADD', KEY.dead, digits(job.at or now), ticket)
    local holds_line = lines.would_hold(job.record)
    if holds_line then lines.add(before, records.group(job.record), job.record, job.id) end
    if holds_line or job.at then batch.add(before, 'ZADD', KEY.dead_spared, holds_line and LIMIT.never or digits(now), ticket) end
    table.insert(dying, {id = job.id, record = job.record, ending = OUTCOME.dead})
  end

  for i, job in ipairs(jobs) do
    local ticket = records.ticket(job.record, job.id)
    local lane, to = lanes.of(ticket), job.to
    local group = to ~= 'dead' and to ~= 'same' and records.group(job.record)
    if group and put_in_group(job, group) then to = 'same' end
    new_records[2 * i + 1], new_records[2 * i + 2] = job.id, job.record
    if job.payload then
      batch.add(before, 'HSET', KEY.payloads, job.id, job.payload)
    elseif job.payload == false then
      batch.add(after, 'HDEL', KEY.payloads, job.id)
    end

    if to ~= 'dead' and (job.waits_for_tag or records.has(job.record, FLAG.tags)) then tags.add(before, job) end
    if to ~= 'dead' and records.has_failed(job.record) then batch.add(before, 'ZADD', KEY.retrying, digits(job.at or records.due(job.record)), ticket) end
    if job.waits_for_tag then waited_for[job.waits_for_tag] = true end

    if to == 'line' then
      put_in_line(ticket, lane, job.at)
    elseif to == 'scheduled' then
      batch.add(before, 'ZADD', lane.scheduled, digits(job.at), ticket)
    elseif to == 'front' then
      append(to_front, records.crashes(job.record) >= LIMIT.suspect_crashes and KEY.suspects or lane.ready, ticket)
    elseif to == 'dead' then
      put_among_dead(job, ticket)
    end
  end

  batch.run(before)
  if any_grouped then lines.save_back() end
  batch.run(after)
  for _, list in ipairs({lanes.plain.ready, KEY.suspects, lanes.urgent.ready}) do
    lanes.make_ready(list, to_front[list], 'front')
    lanes.make_ready(list, to_back[list], 'back')
  end
  turns.give(woken)
  conclude(dying)
  tags.changed(waited_for)
  if wake_mover then notify('movers') end
end
