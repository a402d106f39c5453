-- The claim's work on groups: serves them in their turn, until the claim is full or none has a job
-- that may start.
--
-- It goes in rounds. A round takes as many groups as there is room for jobs, or all groups if there
-- are fewer, and gives each the same share.
local batch, digits = require('batch'), require('digits')
local group_gate, lines, records, runs = require('group_gate'), require('lines'), require('records'), require('runs')
local turns = require('turns')
local call, lines_key = redis.call, KEY.group_lines
local AGAIN, UNSERVED, SUSPECT, NEVER = 'again', 'unserved', 'suspect', LIMIT.never + 0

-- Checks whether a job that waits for its retry is ahead of a line's first job. Returns NEVER if
-- so, AGAIN if its entry was stale, and otherwise false.
local function is_behind_retry(group, first, writes)
  local aside = group .. RANK.aside
  local job = lines.read(call('ZRANGEBYLEX', lines_key, '[' .. aside, '(' .. aside .. lines.place_of(first), 'LIMIT', '0', '1'))[1]
  if not job then return false end
  if job.state then return NEVER end
  batch.add(writes, 'ZREM', lines_key, job.entry)
  return AGAIN
end

-- Returns until when a group is held (a time, or NEVER), or nil if a job may start. started is how
-- many jobs the group has started in this round, and alone says that the last of them runs alone.
local function held_until(round, group, gate, started, alone)
  if alone or started == 0 and round.any_alone and runs.is_alone(group) then return NEVER end
  if not gate then return nil end
  if gate.concurrency then
    gate.running = gate.running or round.any_runs and runs.count_shared(group) or 0
    if gate.running + started >= gate.concurrency then return NEVER end
  end
  return group_gate.closed_until(gate)
end

-- Starts those of a group's first jobs that may start. They are round.jobs[first] to
-- round.jobs[last], as far as the read budget reached. Returns what the group waits for then:
--
--   AGAIN     another turn
--   UNSERVED  its present turn, because the claim was full before that came
--   SUSPECT   a pool that may run a suspect
--   NEVER     the end of a run
--   a time    the end of its pause, or its rate's next start
--   nil       a job to become ready
local function serve(claim, round, group, gate, first, last, has_more)
  local writes, removals, started, alone = round.writes, round.removals, 0, false
  for i = first, last do
    local job = round.jobs[i]
    if not job or claim.has_enough_bytes() then
      return i == first and UNSERVED or AGAIN
    elseif not job.state then
      removals[#removals + 1] = job.entry
      claim.reject(job.id, job.record)
    elseif job.state ~= STATE.ready then
      return nil
    elseif lines.is_ahead(job.record) then
      call('HSET', KEY.meta, META.needs_audit, '1')
      return nil
    else
      local ordered, wait = records.is_ordered(job.record), held_until(round, group, gate, started, alone)
      if ordered and not wait then
        wait = (started > 0 or round.any_runs and runs.count_shared(group) > 0) and NEVER or i > first and AGAIN or is_behind_retry(group, job, writes)
      end
      if wait then return wait end
      if records.crashes(job.record) >= LIMIT.suspect_crashes and not claim.may_take_suspect then return SUSPECT end
      removals[#removals + 1] = job.entry
      if claim.start_in_group(group, ordered, job.id, job.record) then
        started, alone = started + 1, ordered
        if gate then group_gate.count_start(gate) end
      elseif ordered then
        return AGAIN -- it may be waiting for a run, and then blocks the jobs behind it
      end
    end
  end
  return has_more and (held_until(round, group, gate, started, alone) or AGAIN) or nil
end

-- Stores the runs of the jobs that a claim has started in groups, starting at the index first.
local function store_runs(claim, first, writes)
  local entries = batch.command(writes, 'ZADD', KEY.group_runs)
  for i = first, #claim.tickets do
    if claim.runs[i] then entries[#entries + 1], entries[#entries + 2] = '0', claim.runs[i] end
  end
end

-- Serves each group up to share jobs. Returns the last group that got another turn, or nil.
local function serve_round(claim, groups, share)
  -- The entries of the ith group are those after ends[i - 1], up to ends[i].
  local entries, ends, has_more, most, n = {}, {[0] = 0}, {}, digits(share + 1), 0
  for i, group in ipairs(groups) do
    if group ~= '' then
      local line = lines.first(group, most)
      local count = math.min(#line, share)
      has_more[i] = #line > share
      for j = 1, count do entries[n + j] = line[j] end
      n = n + count
    end
    ends[i] = n
  end
  local jobs = lines.read(entries)
  claim.reads_left = claim.reads_left - math.max(n, #groups)

  local writes, any_runs, first_start = batch.new(), runs.any(), #claim.tickets + 1
  local round = {
    jobs = jobs, writes = writes, removals = batch.command(writes, 'ZREM', lines_key),
    any_runs = any_runs, any_alone = any_runs and runs.any_alone(),
  }
  local gates, again, holds = group_gate.open(groups), {}, {}
  for i, group in ipairs(groups) do
    local wait
    if group == '' then
      wait = claim.room() == 0 and UNSERVED or claim.take(KEY.ready, share) and AGAIN
    else
      wait = serve(claim, round, group, gates and gates[i], ends[i - 1] + 1, ends[i], has_more[i])
    end
    if wait == AGAIN then
      again[#again + 1] = group
    elseif wait == UNSERVED then
      batch.add(writes, 'ZADD', KEY.group_turns, '0', group) -- it stays in front
    elseif wait == SUSPECT then
      batch.add(writes, 'ZADD', KEY.group_suspects, '0', group)
    elseif wait then
      holds[#holds + 1], holds[#holds + 2] = digits(wait), group
    end
  end
  if gates then group_gate.close(gates, writes) end
  store_runs(claim, first_start, writes)
  batch.run(writes)
  call('ZREM', KEY.group_held, unpack(groups))
  turns.hold(holds)
  turns.append(again)
  claim.settle()
  return again[#again]
end

return function(claim)
  turns.end_due_holds()
  if claim.may_take_suspect and claim.room() > 0 then
    local group = call('ZPOPMIN', KEY.group_suspects)[1]
    if group then serve_round(claim, {group}, 1) end
  end
  if claim.room() == 0 or call('EXISTS', KEY.group_turns) == 0 then return end
  if call('LLEN', KEY.ready) > 1 or (call('LINDEX', KEY.ready, '0') or '') ~= '' then turns.append({''}) end
  turns.settle_last()
  local last
  while claim.room() > 0 do
    local groups = turns.take(claim.room())
    if #groups == 0 then break end
    last = serve_round(claim, groups, math.floor(claim.room() / #groups))
  end
  if last == '' and call('ZCARD', KEY.group_turns) == 1 then
    call('DEL', KEY.group_turns) -- which lets the fast path go on with the jobs that have no group
  elseif last then
    turns.keep_last(last)
  end
end
