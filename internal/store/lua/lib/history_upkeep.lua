-- The sweep's work on the history: it fills the long history, and trims both.
--
-- The history keeps the latest outcomes, so one burst can push out all that came before. The long
-- history is a copy that keeps as many, but takes them no faster than would fill it in
-- LIMIT.long_history_fills_in, plus a tenth at once. So it has all of an ordinary day, and little of
-- a burst. An item's id is the number of outcomes copied up to it, a dash, and its id in the history.
local clock, digits, guard = require('clock'), require('digits'), require('guard')
local call = redis.call

-- How many items one sweep reads of each stream, and how many outcomes it skips at a time.
local ITEMS, SKIP = 100, 1000

local function position(item) return tonumber(string.match(item[1], '^%d+')) end
local function written(item) return tonumber(item[2][2]) end

-- Deletes the items that are past the limit of number or age. last is the position of the newest.
-- Returns whether there are more.
local function trim(stream, last)
  for _ = 1, ITEMS do
    local oldest = call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]
    if not oldest then
      call('DEL', stream)
      return false
    end
    if position(oldest) > last - ARG.keep_history and written(oldest) > clock.now - ARG.keep_history_for then return false end
    call('XTRIM', stream, 'MINID', digits(position(oldest) + 1) .. '-0')
  end
  return true
end

-- Copies the items that are new, as far as the rate allows. The state has `read`, the position
-- reached in the history; `copied`; and `paid_at`, when the rate will have allowed what was copied.
local function copy(state, outcomes)
  local ms_each, bytes, is_skipping = LIMIT.long_history_fills_in / ARG.keep_history, 0, false
  for _ = 1, ITEMS do
    if state.read == outcomes or bytes > LIMIT.batch_bytes then return end
    local item = call('XRANGE', KEY.history, digits(math.min(state.read + (is_skipping and SKIP or 1), outcomes)), '+', 'COUNT', 1)[1]
    if not item then
      state.read = outcomes
      return
    end
    local size = math.min(position(item) - state.read, LIMIT.batch) -- the item before it may have been trimmed
    local paid_at = math.max(state.paid_at, written(item)) + size * ms_each
    local fits = paid_at <= written(item) + LIMIT.long_history_fills_in / 10
    if fits and not is_skipping then
      state.copied, state.paid_at = state.copied + size, math.ceil(paid_at)
      call('XADD', KEY.history_long, digits(state.copied) .. '-' .. digits(position(item)), unpack(item[2]))
    end
    -- The item at the end of a skip only shows where the next one begins.
    state.read, bytes, is_skipping = position(item), bytes + #item[2][#item[2]], not fits and not is_skipping
  end
end

-- Takes META.outcomes and META.long_history, and returns whether there is more to do.
return function(outcomes, stored)
  outcomes = (outcomes or 0) + 0
  local long_type = outcomes > 0 and call('TYPE', KEY.history_long).ok
  if long_type ~= 'stream' and long_type ~= 'none' then return trim(KEY.history, outcomes) end

  local read, copied, paid_at = string.match(stored or '', '^(%d+) (%d+) (%d+)$')
  local state = {read = tonumber(read), copied = tonumber(copied), paid_at = tonumber(paid_at)}
  if not read or state.read > outcomes then -- the first sweep, or the counter of outcomes was reset
    call('UNLINK', KEY.history_long)
    state = {read = 0, copied = 0, paid_at = 0}
  end
  if state.read < outcomes then
    if ARG.keep_history > 0 and not guard.is_past_margin() then copy(state, outcomes) else state.read = outcomes end
    call('HSET', KEY.meta, META.long_history, digits(state.read) .. ' ' .. digits(state.copied) .. ' ' .. digits(state.paid_at))
  end
  local more, more_long = trim(KEY.history, outcomes), trim(KEY.history_long, state.copied)
  return more or more_long or state.read < outcomes
end
