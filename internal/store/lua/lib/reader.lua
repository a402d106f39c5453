-- Reads jobs' records, and counts their bytes. A script has a read budget of LIMIT.batch_bytes.
-- Once that is spent, reader.is_full is true: the script takes no more jobs, and its caller calls
-- again for the rest.
local call, left = redis.call, LIMIT.batch_bytes
local reader = {}

function reader.is_full() return left <= 0 end

-- Counts other bytes that a script has read for a job.
function reader.spend(bytes) left = left - bytes end

-- For a fast path that gives up, so that the general script starts afresh.
function reader.reset() left = LIMIT.batch_bytes end

-- Returns a record, or false.
function reader.record(id)
  local record = call('HGET', KEY.jobs, id)
  left = left - #id - (record and #record or 0)
  return record
end

-- Returns a record, or false, for each of the first ids. It reads at least one, and stops at the
-- record that spends the read budget.
function reader.records(ids)
  local records, n = {}, #ids
  for first = 1, n, LIMIT.read_at_once do
    local last = left <= 0 and first or math.min(first + LIMIT.read_at_once - 1, n)
    local part = call('HMGET', KEY.jobs, unpack(ids, first, last))
    if first == 1 then records = part end
    for i = first, last do
      local record = part[i - first + 1]
      records[i] = record
      left = left - #ids[i] - (record and #record or 0)
      if left <= 0 then
        for surplus = #records, i + 1, -1 do records[surplus] = nil end
        return records
      end
    end
  end
  return records
end

-- Scans a key for about `most` items, or until the script's read budget is spent. Returns the next
-- cursor, and the items as the command gives them.
function reader.scan(command, key, cursor, most)
  local items = {}
  for _ = 1, most, LIMIT.read_at_once do
    local page = call(command, key, cursor, 'COUNT', LIMIT.read_at_once)
    cursor = page[1]
    for _, item in ipairs(page[2]) do
      items[#items + 1] = item
      left = left - #item
    end
    if cursor == '0' or left <= 0 then break end
  end
  return cursor, items
end

return reader
