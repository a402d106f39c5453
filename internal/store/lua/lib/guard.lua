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

-- The keys of recurring jobs are checked separately, so that damage to them blocks no other job.
function guard.check_cron_types() expect_all(CRON.keys, CRON.types) end

local is_full, is_past_margin = false, nil

-- A full Redis lets a script run to its end if its first write needs no memory. That is how a
-- backlog drains when nothing more can be scheduled. KEYS[1] never exists, so neither write changes
-- anything.
function guard.allow_when_full()
  is_full = type(redis.pcall('SET', KEYS[1], '', 'XX')) == 'table'
  if is_full then call('DEL', KEYS[1]) end
end

-- After allow_when_full: whether Redis has grown past its limit by more than the margin. A Redis
-- that refuses INFO counts as past the margin.
function guard.is_past_margin()
  if is_full and is_past_margin == nil then
    local info = redis.pcall('INFO', 'memory')
    local function bytes(name) return tonumber(string.match(info, name .. ':(%d+)') or 0) end
    is_past_margin = type(info) ~= 'string'
      or bytes('used_memory') - bytes('mem_not_counted_for_evict') > bytes('\nmaxmemory') * (1 + LIMIT.margin_percent / 100)
  end
  return is_past_margin
end

-- Call this when a run stores more data than its job had. Past the margin the queue then starts no
-- job until there is room: see gate.lua.
function guard.note_growth()
  if guard.is_past_margin() then call('HSET', KEY.meta, META.short_of_memory, '1') end
end

-- Writes something, and leaves nothing. WAIT covers only what its own connection wrote, so a reply
-- that relies on an earlier write needs this.
function guard.touch()
  call('DEL', KEYS[1]) -- see allow_when_full
  call('SET', KEYS[1], '', 'PX', '1')
  call('DEL', KEYS[1])
end

return guard
