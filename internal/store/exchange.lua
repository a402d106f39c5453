-- A pool's one call: renews its lease, acknowledges what has finished
-- (processing -> done, scheduled, ready or dead) and claims (ready -> processing).
--
-- ARGV   pool, its entry for pools, lease in ms, a fresh stamp,
--        how many to claim, into which list, whether one may be a suspect (1),
--        packed history, then the acknowledgements, as acknowledge.lua describes them
-- Reply  now in ms, its microseconds, 1 if the pool had no lease, 1 if more may be ready,
--        microseconds for which a pause or limit holds it back, 1 if suspects wait,
--        a mark for each acknowledgement or "" if all were applied,
--        the claimed tickets, their records, and the ids and record heads of jobs that the claim buried.
--include queue record place ledger remove processing acknowledge gate claim
local pool, stamp, want, list = ARGV[1], ARGV[4], tonumber(ARGV[5]), ARGV[6]

local into = list_key(pool, list)
expect(into, 'list')
begin()

local marks = acknowledge(pool, stamp, ARGV[8], 9)

local was_absent = call('ZADD', leases, digits(now + ARGV[3]), pool)
call('HSETNX', pools, pool, ARGV[2])

local allowed, close_gate = open_gate(pool, want)
local tickets, ids, records, buried, more = claim(allowed, ARGV[7] == '1', stamp)
local wait = close_gate and close_gate(#tickets) or 0
if #tickets > 0 then
  -- A value of over 64 bytes makes Redis keep running as a hash table. In the
  -- compact form that it prefers for small hashes, every access is linear.
  local owner, owned = string.format('%-65s', pool .. ' ' .. digits(now)), {}
  for i = 1, #ids do owned[2 * i - 1], owned[2 * i] = ids[i], owner end
  call('LPUSH', into, unpack(tickets))
  call('HSET', running, unpack(owned))
end

flush_ledger()
return {now, micros, was_absent, more and 1 or 0, wait, call('EXISTS', suspects), marks, tickets, records, buried}
