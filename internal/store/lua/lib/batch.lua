-- Gathers the arguments for many jobs, so that each command is called once for each key.
local call = redis.call
local batch = {}

function batch.new() return {in_order = {}} end

-- Returns the command for a key, for the caller to append arguments to.
function batch.command(writes, name, key)
  local by_key = writes[name]
  if not by_key then
    by_key = {}
    writes[name] = by_key
  end
  local command = by_key[key]
  if not command then
    command = {name, key}
    by_key[key] = command
    table.insert(writes.in_order, command)
  end
  return command
end

-- Adds one argument, or two.
function batch.add(writes, name, key, first, second)
  local command = batch.command(writes, name, key)
  local n = #command
  command[n + 1], command[n + 2] = first, second
end

-- Runs the commands in the order of their first use. Lua can unpack only some thousands of values,
-- so a long command goes in parts. LIMIT.arguments is even, which keeps pairs together.
function batch.run(writes)
  for _, command in ipairs(writes.in_order) do
    for first = 3, #command, LIMIT.arguments do
      call(command[1], command[2], unpack(command, first, math.min(first + LIMIT.arguments - 1, #command)))
    end
  end
end

return batch
