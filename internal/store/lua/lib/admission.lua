-- Decides which jobs of a batch are not even tried: those whose kind has other names, and those for
-- which the queue's capacity leaves no room.
--
-- Takes the jobs' ids, their HOW flags, how many of them have been read, and two functions of an
-- index: whether the key is in use, and whether the job would be one more that waits. Returns a
-- function to call for each job in turn, which returns a RECEIPT that refuses it, or nil. For a job
-- that will not be tried, it only passes on the refusal of the job before.
local is_renamed = require('is_renamed')
local call = redis.call

return function(ids, hows, read, is_in_use, adds_job)
  local function has(i, flag) return string.byte(hows, i) % (2 * flag) >= flag end

  local capacity, refusal = call('HGET', KEY.meta, META.capacity), nil
  local room = capacity and capacity - (call('HLEN', KEY.jobs) - call('HLEN', KEY.running) - call('ZCARD', KEY.dead))

  -- Takes room for all the new jobs that belong together with the first, or for none.
  local function take_room(first)
    local new, count = {}, 0
    for i = first, read do
      if i > first and not has(i, HOW.together) then break end
      if not new[ids[i]] and not has(i, HOW.always_fits) and adds_job(i) then
        new[ids[i]] = true
        count = count + 1
      end
    end
    if count > 0 and count > room then return false end
    room = room - count
    return true
  end

  return function(i, will_be_tried)
    if refusal and has(i, HOW.follows) then return refusal end
    refusal = nil
    if not will_be_tried then return nil end
    if not has(i, HOW.located) and is_renamed(ids[i]) or has(i, HOW.existing) and not is_in_use(i) then
      refusal = RECEIPT.renamed
    elseif room and (i == 1 or not has(i, HOW.together)) and not take_room(i) then
      refusal = RECEIPT.full
    end
    return refusal
  end
end
