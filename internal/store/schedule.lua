-- Stores jobs: absent or dead -> scheduled or ready.
--
-- ARGV   durable (see replicas.go) or "plain" (see schedule_plain.lua),
--        the number of kinds, the kinds, then for each job: ticket, plan, the record from its
--        status on, and the payload if it is stored apart.
--        A plan is flags, then a time. Flags: r replace, d store as dead (then the time of death,
--        unless that is now), p a payload follows, w the record's deadline counts from its due time,
--        u it is urgent.
-- Reply  for each job: 1 created, 2 duplicate or 3 replaced; and its due time.
--
-- A repeat after a lost reply finds its own stamp, and answers created.
--include schedule_plain queue record place ledger remove
local CREATED, DUPLICATE, REPLACED = 1, 2, 3

local first = 3 + ARGV[2]
local ids, starts, plans = {}, {}, {}
local at, last = first, #ARGV
while at <= last do
  local text = ARGV[at + 1]
  local plan = plans[text]
  if not plan then
    local replace, buried, died, apart, within, when = string.match(text, '^(r?)(d?)(%d*)(p?)(w?)u?(.*)')
    local due = due_of(when)
    plan = {replace = replace ~= '', buried = buried ~= '' and died, apart = apart ~= '', within = within ~= '',
      due = due, score = digits(due), packed = pack_time(due)}
    plans[text] = plan
  end
  local n = #ids + 1
  ids[n], starts[n] = id_of(ARGV[at]), at
  at = at + (plan.apart and 4 or 3)
end

local olds = call('HMGET', jobs, unpack(ids))

-- New jobs in the future, the usual case, need no check of types: their tickets
-- are written before their records, so a failure stores no job.
for i = 1, #ids do
  local plan = plans[ARGV[starts[i] + 1]]
  if olds[i] or plan.apart or plan.buried or plan.replace or byte(ARGV[starts[i]], 13) == URGENT then
    check_types()
    break
  end
end

-- The first write needs memory, so a full Redis refuses the whole script.
call('SADD', kinds, unpack(ARGV, 3, first - 1))
if ARGV[1] == '1' then call('HINCRBY', meta, 'durable writes', 1) end

local records, unwritten, reply = {}, {}, {}

local function flush()
  flush_placed()
  if #records > 0 then call('HSET', jobs, unpack(records)) end
  records = {}
end

-- Returns what becomes of a job whose key is taken, and whether to store it.
local function contest(ticket, id, old, replace)
  if sub(old, 2, 12) == sub(ticket, 1, 11) then return CREATED, false end
  local old_ticket = ticket_of(old, id)
  local state, owner = state_of(old_ticket)
  if state ~= 'dead' and is_readable(old) then
    if not replace then return DUPLICATE, false end
    note('replaced', id, old)
  end
  withdraw(old_ticket, state, owner)
  call('HDEL', payloads, id)
  return REPLACED, true
end

for i = 1, #ids do
  local id, old, start = ids[i], olds[i], starts[i]
  local ticket, plan = ARGV[start], plans[ARGV[start + 1]]
  if unwritten[id] then -- the key comes twice in this batch
    flush()
    old = call('HGET', jobs, id)
  end
  local status, store = CREATED, true
  if old then status, store = contest(ticket, id, old, plan.replace) end
  if store then
    local n, body = #records, ARGV[start + 2]
    if plan.within then body = sub(body, 1, 5) .. pack_time(plan.due + unpack_time(body, 6)) .. sub(body, 12) end
    records[n + 1], records[n + 2] = id, '\1' .. sub(ticket, 1, 13) .. plan.packed .. body
    unwritten[id] = true
    if plan.apart then call('HSET', payloads, id, ARGV[start + 3]) end
    if plan.buried then
      call('ZADD', dead, plan.buried == '' and digits(now) or plan.buried, ticket)
    else
      place(ticket, plan.due, plan.score)
    end
  end
  reply[2 * i - 1], reply[2 * i] = status, store and plan.due or unpack_time(old, 15)
end
flush()
flush_ledger()
return reply
