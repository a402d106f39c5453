-- Redis's clock, read once for the whole script: Unix ms, and the microseconds past that.
local time = redis.call('TIME')
local micros = time[2] + 0
return {now = time[1] * 1000 + (micros - micros % 1000) / 1000, micros = micros % 1000}
