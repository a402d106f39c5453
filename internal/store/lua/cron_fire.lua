-- Gives recurring jobs their next tick, and creates the jobs of the ticks that are due: absent ->
-- scheduled or ready.
--
-- Of two movers, or a call and its repeat, only the first finds a tick as it was read.
--
-- KEY.fired has the id of each recurring job's latest job. If overlaps are skipped and the latest
-- job was made by hand, its id is followed by the ids of the earlier jobs that were unfinished
-- then, each after a zero byte.
local calls = require('calls')
local batch, clock, enter, guard = require('batch'), require('clock'), require('enter'), require('guard')
local locate, records, tags = require('locate'), require('records'), require('tags')
local call, ticks = redis.call, ARG.ticks

local earlier = calls.earlier_reply()
if earlier then return earlier end
guard.check_cron_types()
guard.check_types()
if ARG.by_hand and (call('HGET', KEY.fired, ticks[1].name) or '') ~= ARG.latest then return calls.keep(REPLY{results = {false}, first_job = false}) end

-- Returns the ids of a recurring job's jobs that are neither done nor dead.
local function unfinished_jobs(name)
  local ids = {}
  for id in string.gmatch(call('HGET', KEY.fired, name) or '', '[^%z]+') do
    local record = call('HGET', KEY.jobs, id)
    if record and locate(id, record).state ~= STATE.dead then table.insert(ids, id) end
  end
  return ids
end

local names, ids = {}, {}
for i, tick in ipairs(ticks) do names[i], ids[i] = tick.name, records.id_of(tick.ticket) end
local definitions, stored = call('HMGET', KEY.crons, unpack(names)), call('ZMSCORE', KEY.ticks, unpack(names))
local taken = call('HMGET', KEY.jobs, unpack(ids))
local any_paused, counts = not ARG.by_hand and call('EXISTS', KEY.cron_paused) == 1, {}

local kinds, writes, entering, results, undefined = batch.new(), batch.new(), {}, {}, {}
local ticks_key, kinds_key, fired_key = KEY.ticks, KEY.kinds, KEY.fired
for i, tick in ipairs(ticks) do
  results[i] = false
  if not definitions[i] then
    table.insert(undefined, tick.name)
  elseif definitions[i] == tick.definition and tonumber(stored[i] or -1) == tick.was and tick.due <= clock.now then
    batch.add(writes, 'ZADD', ticks_key, tick.next, tick.name)
    results[i] = TICK.skipped
    local unfinished = tick.skip_overlap and unfinished_jobs(tick.name) or {}
    if ARG.by_hand and #unfinished >= LIMIT.overlaps then return calls.keep(REPLY{results = {TICK.too_many}, first_job = false}) end
    local is_paused = any_paused and call('SISMEMBER', KEY.cron_paused, tick.name) == 1
    local is_held = is_paused or #unfinished > 0 and not ARG.by_hand
    if tick.missed > 0 then table.insert(counts, {is_paused and KEY.cron_skipped or KEY.cron_missed, tick.name, tick.missed}) end
    if is_held and not tick.skip then table.insert(counts, {KEY.cron_skipped, tick.name, 1}) end
    if is_paused then
      results[i] = TICK.paused
    elseif not (tick.skip or taken[i] or is_held) then
      results[i] = TICK.fired
      batch.add(kinds, 'SADD', kinds_key, tick.kind)
      table.insert(unfinished, 1, ids[i])
      batch.add(writes, 'HSET', fired_key, tick.name, table.concat(unfinished, '\0'))
      local record = records.new(tick.format, tick.ticket, tick.due, tick.body)
      table.insert(entering, {id = ids[i], record = record, payload = tick.payload ~= '' and tick.payload or nil, to = 'line', at = tick.due})
      tags.begin_wait(entering[#entering])
    end
  end
end

batch.run(kinds) -- the first write needs memory, so on a full Redis the ticks wait
enter(entering)
batch.run(writes) -- last, so that a failure loses no tick
for _, count in ipairs(counts) do call('HINCRBY', unpack(count)) end
if #undefined > 0 then call('ZREM', ticks_key, unpack(undefined)) end
return calls.keep(REPLY{results = results, first_job = ids[1]})
