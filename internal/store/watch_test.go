package store

import "strings"

// Tests watch the scripts of a queue whose name begins with watchedQueue. Its hash watchKey has:
//
//	most read   the most bytes that Redis has given any one script
//	fail at     how many more writes succeed before one fails. After that one, "failed" names the command
//	softly      the write is refused, which a script can catch; otherwise the script ends there
const (
	watchedQueue = "watched"
	watchKey     = "watch"
)

const watchScript = `
local redis = redis
if string.find(KEYS[1], '{` + watchedQueue + `', 1, true) then
  local real, key, read = redis, lib_prefix .. '` + watchKey + `', 0
  local most, fail_at, softly = unpack(real.call('HMGET', key, 'most read', 'fail at', 'softly'))
  local writes = ' DEL UNLINK SET PEXPIRE PEXPIREAT PERSIST HSET HSETNX HDEL HINCRBY SADD SREM LPUSH RPUSH LPOP RPOP LREM LSET '
    .. 'ZADD ZREM ZPOPMIN ZREMRANGEBYRANK XADD XTRIM PUBLISH '
  local function size(reply)
    local n = type(reply) == 'string' and #reply or 0
    for _, item in ipairs(type(reply) == 'table' and reply or {}) do n = n + size(item) end
    return n
  end
  local function watched(call)
    return function(command, ...)
      if fail_at and string.find(writes, ' ' .. command .. ' ', 1, true) and real.call('HINCRBY', key, 'fail at', -1) < 0 then
        fail_at = false
        real.call('HDEL', key, 'fail at')
        real.call('HSET', key, 'failed', command)
        if softly and call == real.pcall then return {err = 'refused by the test'} end
        error('failed by the test')
      end
      local reply = call(command, ...)
      read = read + size(reply)
      if read > (most or 0) + 0 then
        most = read + 10000
        real.call('HSET', key, 'most read', most)
      end
      return reply
    end
  end
  redis = {call = watched(real.call), pcall = watched(real.pcall), sha1hex = real.sha1hex}
end`

func init() { source.Preamble += strings.ReplaceAll(watchScript, "\n", " ") }
