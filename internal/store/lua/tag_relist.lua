-- Makes some of the tags that are listed for a later check due now.
local batch, guard = require('batch'), require('guard')

guard.check_types()
guard.allow_when_full()
local later, writes = redis.call('ZRANGEBYSCORE', KEY.tag_due, '(0', '+inf', 'LIMIT', '0', LIMIT.batch), batch.new()
for _, tag in ipairs(later) do batch.add(writes, 'ZADD', KEY.tag_due, '0', tag) end
batch.run(writes)
return REPLY{more = #later == LIMIT.batch}
