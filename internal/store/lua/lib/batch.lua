-- Gathers the arguments for many jobs, so that each command is called once for each key.
local call = redis.call
local batch = {}

function batch.new() return {in_order = {}} end

-- Adds one argument, or two.
function batch.add(writes, command, key, first, second)
  local by_key = writes[command]
  if not by_key then
    by_key = {}
    writes[command] = by_key
  end
  local args = by_key[key]
  if not args then
    args = {command, key}
    by_key[key] = args
    table.insert(writes.in_order, args)
  end
  local n = #args
  args[n + 1], args[n + 2] = first, second
end

function batch.run(writes)
  for _, args in ipairs(writes.in_order) do call(unpack(args)) end
end

return batch
