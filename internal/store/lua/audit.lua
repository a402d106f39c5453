-- Checks one page of one of a queue's keys against the others, and mends it if asked. Only an
-- unfinished script or an outside change leaves these faults, so a busy but healthy queue shows
-- none.
local end_detached, enter, guard, leave, ledger = require('end_detached'), require('enter'), require('guard'), require('leave'), require('ledger')
local of_indexes, of_jobs, reader, tags, tidy = require('audit_indexes'), require('audit_jobs'), require('reader'), require('tags'), require('tidy')

if ARG.mend then
  guard.check_types()
  guard.allow_when_full()
end

local faults = {}
local audit = {
  key = KEY.prefix .. ARG.key, cursor = '0', sampled = false, stranded = 0, ready = {}, -- for the reply
  leaving = {}, entering = {}, ended_runs = {}, changed_tags = {}, -- to be stored after the check
}

-- Notes a fault, and returns whether to mend it.
function audit.found(fault, id)
  table.insert(faults, ROW.fault{fault = fault, id = id})
  return ARG.mend
end

-- Returns the key's next page, by a scan. A check that reads a record for each item gets a small
-- page.
function audit.scan(command)
  local cursor, items = reader.scan(command, audit.key, ARG.cursor, audit.key == KEY.jobs and LIMIT.page or LIMIT.read_at_once)
  audit.cursor = cursor
  return items
end

-- Returns the next page of a sorted set that is in the order of its entries' bytes.
function audit.range()
  local entries = redis.call('ZRANGEBYLEX', audit.key, ARG.cursor == '0' and '-' or ARG.cursor, '+', 'LIMIT', '0', LIMIT.page)
  if #entries == LIMIT.page then audit.cursor = '(' .. entries[#entries] end
  return entries
end

local checks = {
  [KEY.scheduled] = of_jobs.tickets, [KEY.scheduled_urgent] = of_jobs.tickets, [KEY.dead] = of_jobs.tickets,
  [KEY.dead_spared] = of_jobs.tickets, [KEY.retrying] = of_jobs.tickets,
  [KEY.running] = of_jobs.running, [KEY.detached] = of_jobs.detached, [KEY.jobs] = of_jobs.records, [KEY.ready] = of_jobs.unlisted,
  [KEY.payloads] = of_indexes.payloads, [KEY.steps] = of_indexes.steps, [KEY.amended] = of_indexes.amended,
  [KEY.group_runs] = of_indexes.runs, [KEY.group_lines] = of_indexes.lines,
  [KEY.tag_jobs] = of_indexes.tag_entries, [KEY.tag_watched] = of_indexes.watched_tags,
}
checks[audit.key](audit)

if ARG.mend and #faults > 0 then
  leave(audit.leaving)
  enter(audit.entering)
  end_detached(audit.ended_runs)
  tags.changed(audit.changed_tags)
  tidy()
  ledger.count('mended', #faults)
  ledger.flush()
end
return REPLY{cursor = audit.cursor, sampled = audit.sampled, stranded = audit.stranded, ready = audit.ready, faults = faults}
