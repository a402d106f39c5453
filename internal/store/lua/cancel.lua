-- A client's call to remove jobs.
local calls = require('calls')
local cancel_jobs, guard, ledger = require('cancel_jobs'), require('guard'), require('ledger')
local is_renamed, recent_cancels = require('is_renamed'), require('recent_cancels')

local earlier = calls.earlier_reply()
if earlier then return earlier end
guard.check_types()
guard.allow_when_full()

local options = {}
for _, option in ipairs(ARG.options) do options[option.job + 1] = option end

local ids, has_outbox, remembered = ARG.ids, redis.call('EXISTS', KEY.outbox) == 1, {}
for i, id in ipairs(ids) do
  -- No job is in the state LEFT.renamed, so cancel_jobs leaves such a job alone.
  if not (options[i] and options[i].located) and is_renamed(id) then options[i] = {state = LEFT.renamed} end
end
local was = cancel_jobs(ids, options, ARG.actors)
for i, state in ipairs(was) do
  if options[i] and options[i].state == LEFT.renamed then was[i] = LEFT.renamed end
  if (has_outbox or not state) and not (options[i] and options[i].state ~= '') then table.insert(remembered, ids[i]) end
end
recent_cancels.add(remembered)
ledger.flush()
return calls.keep(REPLY{was = was})
