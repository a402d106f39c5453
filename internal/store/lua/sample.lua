-- Adds to a queue's samples. Of two movers that read the same totals, only the first adds its
-- sample.
local digits, guard = require('digits'), require('guard')
local call, samples = redis.call, KEY.samples

guard.expect(samples, 'hash')
if call('EXISTS', KEY.meta) == 0 or (call('HGET', KEY.meta, META.sampled) or '') ~= ARG.was then return REPLY{} end
guard.allow_when_full()

call('HSET', KEY.meta, META.sampled, ARG.sampled)
for _, bucket in ipairs(ARG.buckets) do
  local done, failed, late = string.match(call('HGET', samples, bucket.field) or '', '^' .. bucket.number .. ' (%d+) (%d+) (%d+)$')
  local sums = {bucket.number, digits(bucket.done + (done or 0)), digits(bucket.failed + (failed or 0)), digits(math.max(bucket.late, tonumber(late or 0)))}
  call('HSET', samples, bucket.field, table.concat(sums, ' '))
end
call('PEXPIRE', samples, LIMIT.keep_samples)
return REPLY{}
