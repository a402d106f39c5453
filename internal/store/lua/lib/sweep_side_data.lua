-- The sweep's work on what jobs have beside their records. No transition of this release leaves what it looks for, but
-- the first release cancels, revives and makes dead without a thought of steps and tags. Each call checks the next few of each.
--
-- Returns whether it mended any.
local extension, locate, steps, tags = require('extension'), require('locate'), require('steps'), require('tags')
local call, meta = redis.call, KEY.meta

local function remember(field, place)
  if place then call('HSET', meta, field, place) else call('HDEL', meta, field) end
end

local function check_steps()
  local page, mended = call('HSCAN', KEY.steps, call('HGET', meta, 'steps checked') or '0', 'COUNT', '50'), false
  for i = 1, #page[2], 2 do
    if not extension.has(call('HGET', KEY.jobs, page[2][i]), FLAG.steps) then
      steps.clear(page[2][i])
      mended = true
    end
  end
  remember('steps checked', page[1] ~= '0' and page[1])
  return mended
end

-- Returns the role that a job has in a tag, or nil.
local function role_in(tag, id)
  local record = call('HGET', KEY.jobs, id)
  if tags.after(record) == tag then return tags.waiting end
  for other in tags.of(record) do
    if other == tag then return locate(id, record).state == STATE.dead and tags.dead or tags.pending end
  end
end

local function check_tags()
  local after, changed = call('HGET', meta, 'tags checked'), {}
  local entries = call('ZRANGEBYLEX', KEY.tag_jobs, after and '(' .. after or '-', '+', 'LIMIT', '0', '50')
  for _, entry in ipairs(entries) do
    local tag, role, id = string.match(entry, '^([^%z]*)(%z.)(.*)')
    local right = tag and role_in(tag, id)
    if tag and right ~= role then
      call('ZREM', KEY.tag_jobs, entry)
      if right and right ~= tags.waiting then call('ZADD', KEY.tag_jobs, '0', tag .. right .. id) end
      changed[tag] = false
    end
  end
  tags.changed(changed)
  remember('tags checked', entries[50])
  return next(changed) ~= nil
end

return function()
  if call('EXISTS', KEY.steps, KEY.tag_jobs, KEY.amended) == 0 then return false end
  for _, id in ipairs(call('SRANDMEMBER', KEY.amended, '50')) do
    if call('HEXISTS', KEY.running, id) == 0 then call('SREM', KEY.amended, id) end
  end
  local mended_steps, mended_tags = check_steps(), check_tags()
  return mended_steps or mended_tags
end
