-- Counters and history. Call flush_ledger to write them. history.go describes an entry.
local counts, noted = {}, {}

local function count(name, n) counts[name] = (counts[name] or 0) + n end

local OUTCOME = {dead = 3, cancelled = 4, replaced = 5, recovered = 6, released = 7}

-- Notes an outcome that involves no handler. A reason must be under 128 bytes.
local function note(outcome, id, record, why)
  count(outcome, 1)
  local due = #record >= 24 and sub(record, 15, 20) or pack_time(now)
  why = why or ''
  noted[#noted + 1] = char(OUTCOME[outcome], floor(#id / 256), #id % 256) .. id .. due .. '\0\0\0' .. char(#why) .. why
end

-- An entry's id is the number of outcomes up to and including its own, which
-- lets Redis trim the stream to a number of outcomes without reading it.
local function add_history(n, packed, worker, marks)
  local keep = tonumber(call('HGET', meta, 'keep history') or 100000)
  if keep == 0 then return end
  local last = call('HINCRBY', meta, 'outcomes', n)
  local added = redis.pcall('XADD', history, 'MINID', '~', digits(math.max(last - keep + 1, 0)) .. '-0', digits(last) .. '-0',
    'at', digits(now), 'by', worker, 'marks', marks, 'jobs', packed)
  if type(added) ~= 'string' then call('UNLINK', history) end -- the counter was reset under it
end

local function flush_ledger()
  if #noted > 0 then add_history(#noted, table.concat(noted), '', '') end
  for name, n in pairs(counts) do call('HINCRBY', meta, 'total ' .. name, n) end
end
