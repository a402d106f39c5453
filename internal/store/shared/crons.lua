-- The keys of a queue's recurring jobs.
local crons = prefix .. 'crons'     -- hash: name -> spec, a tab, zone, a newline, the rest as JSON
local last_fired = prefix .. 'fired' -- hash: name -> id of its latest job
expect(crons, 'hash')
expect(last_fired, 'hash')
expect(ticks, 'zset')
