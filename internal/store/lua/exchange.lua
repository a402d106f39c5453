-- A pool's one call: renews its lease, acknowledges what has finished
-- (processing -> done, scheduled, ready or dead) and claims (ready -> processing).
local acknowledge, claim, clock, digits = require('acknowledge'), require('claim'), require('clock'), require('digits')
local guard, hand_over, ledger, moved_rows = require('guard'), require('hand_over'), require('ledger'), require('moved_rows')
local open_gate, processing, records, steps = require('gate'), require('processing'), require('records'), require('steps')
local call = redis.call

guard.expect(processing.list(ARG.pool, ARG.list), 'list')
guard.check_types()
guard.allow_when_full()

for _, progress in ipairs(ARG.progress) do
  local id, record = records.of_run(progress.ticket, ARG.pool)
  if id then steps.set(id, record, STEP.progress, steps.value(STEP.progress, 0, progress.value)) end
end
local statuses = acknowledge()

local no_lease = tonumber(call('ZSCORE', KEY.leases, ARG.pool) or 0) == 0 -- 0 while its jobs are being recovered
call('ZADD', KEY.leases, digits(clock.now + ARG.lease), ARG.pool)
if call('HGET', KEY.pools, ARG.pool) ~= ARG.entry then call('HSET', KEY.pools, ARG.pool, ARG.entry) end

local allowed, close_gate = open_gate(ARG.pool, ARG.want)
local claimed = claim(allowed, ARG.suspect, ARG.stamp)
local wait = close_gate and close_gate(#claimed.tickets) or 0
if #claimed.tickets > 0 and not hand_over(ARG.pool, ARG.list, claimed.tickets, claimed.ids, claimed.runs) then
  error('the claimed jobs cannot be stored')
end

ledger.flush()
return REPLY{
  now = clock.now, micros = clock.micros, statuses = statuses, tickets = claimed.tickets, records = claimed.records, more = claimed.more,
  next = false,
  rare = ROW.rare{
    no_lease = no_lease, alone = call('ZCARD', KEY.leases) == 1, limited = close_gate ~= nil, wait = wait,
    suspects = call('EXISTS', KEY.suspects, KEY.group_suspects) > 0, dead = moved_rows(claimed.dead),
    dropped_results = ledger.counted(TEXT.dropped_results),
  },
}
