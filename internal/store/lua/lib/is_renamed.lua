-- Returns whether the kind of a job's id has other names. A change to such a job is left to Go, which
-- looks under all of them: see renames.go.
local any, by_kind = nil, {}

return function(id)
  if any == nil then any = redis.call('EXISTS', KEY.renames) == 1 end
  if not any then return false end
  local kind = string.match(id, '^[^\t]*')
  if by_kind[kind] == nil then by_kind[kind] = redis.call('ZSCORE', KEY.renames, kind) ~= false end
  return by_kind[kind]
end
