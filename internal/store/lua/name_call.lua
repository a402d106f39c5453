-- Counts an attempt at a call that its caller has named. Returns the stamp, request and queue of the
-- first attempt. named_call.go says why.
local guard = require('guard')
local call, key = redis.call, KEY.prefix .. TEXT.call_key .. ARG.name

guard.allow_when_full()
local stamp, request, repeats, queue = string.match(call('GET', key) or '', '^(%S+) (%S+) (%d+) (.*)$')
if stamp then repeats = repeats + 1 else stamp, request, repeats, queue = ARG.stamp, ARG.request, 0, ARG.queue end
call('SET', key, string.format('%s %s %d ', stamp, request, repeats) .. queue, 'PX', LIMIT.keep_named_call)
return REPLY{stamp = stamp, request = request, queue = queue, repeats = repeats}
