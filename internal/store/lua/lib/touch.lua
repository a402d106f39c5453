-- Writes something, so that a WAIT after the script has a write to wait for. See replicas.go.
return function() redis.call('HINCRBY', KEY.meta, 'durable writes', 1) end
