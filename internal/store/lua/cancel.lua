-- A client's call to remove jobs.
local cancel_jobs, guard, ledger, touch = require('cancel_jobs'), require('guard'), require('ledger'), require('touch')

guard.check_types()
guard.allow_when_full()
if ARG.touch then touch() end

local options = {}
for _, option in ipairs(ARG.options) do options[option.job + 1] = option end

local was = cancel_jobs(ARG.ids, options)
ledger.flush()
return REPLY{was = was}
