-- What a script does before its first write.
local call = redis.call
local guard = {}

function guard.expect(key, want)
  local have = call('TYPE', key).ok
  if have ~= want and have ~= 'none' then
    error('WRONGTYPE ' .. key .. ' is a ' .. have .. ', not a ' .. want .. ': rename or delete that key', 0)
  end
end

local function expect_all(keys, types)
  for i, key in ipairs(keys) do guard.expect(key, types[i]) end
end

-- Redis does not roll a failed script back, so a key of the wrong type must stop it early.
function guard.check_types()
  expect_all(USUAL.keys, USUAL.types)
  local rare = RARE.keys
  if call('EXISTS', unpack(rare)) > 0 then expect_all(rare, RARE.types) end
  local group = GROUP.keys
  if call('EXISTS', unpack(group)) > 0 then expect_all(group, GROUP.types) end
  local tags = TAGS.keys
  if call('EXISTS', unpack(tags)) > 0 then expect_all(tags, TAGS.types) end
end

-- Those of recurring jobs are checked apart, so that damage there holds up no other job.
function guard.check_cron_types() expect_all(CRON.keys, CRON.types) end

-- A full Redis lets a script run to its end if its first write needs no memory.
-- That is how a backlog drains when nothing more can be scheduled.
function guard.allow_when_full() call('DEL', KEYS[1]) end

return guard
