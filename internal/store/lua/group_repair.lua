-- Does the sweep's work on one page of groups, for a repair of the whole queue.
local guard, sweep_groups = require('guard'), require('sweep_groups')

guard.check_types()
guard.allow_when_full()
local mended, last = sweep_groups(ARG.after)
return REPLY{mended = mended, last = last}
