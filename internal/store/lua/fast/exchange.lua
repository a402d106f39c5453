-- The fast path for the usual exchange: a pool with a lease, on a queue without limits, waiting
-- groups or external payloads, claims plain jobs that have no deadline and have never failed. Go
-- sends it only acknowledgements of plain jobs that are done. It renews no lease. If the mover has
-- asked for that, it first makes the usual move.
--
-- It calls no TYPE. Each key is read before anything is written, or else that write is undone.
local add_history, clock, hand_over, tidy = require('add_history'), require('clock'), require('hand_over'), require('tidy')
local move_plain, reader = require('move_plain'), require('reader')
local call, sub = redis.call, string.sub
local pool, want, jobs, meta, popped = ARG.pool, ARG.want, KEY.jobs, KEY.meta, KEY.processing
local lists = popped .. ':' .. pool .. ':'

local settings = call('HMGET', meta, META.paused_until, META.concurrency, META.rate, META.keep_history, META.short_of_memory)
local usual = not (settings[1] or settings[2] or settings[3] or settings[5])
  and call('EXISTS', KEY.detached, KEY.ready_urgent, KEY.suspects, KEY.payloads, KEY.group_turns, KEY.group_suspects, KEY.amended, KEY.awaited) == 0
  and (call('ZSCORE', KEY.leases, pool) or 0) + 0 > clock.now

-- The claim comes first, because it can still turn out to be unusual.
local has_acks = ARG.history ~= ''
local tickets, records, upcoming
if usual then
  -- Reads whose results are unused are there to fail early if a key has the wrong type.
  if has_acks then call('XLEN', KEY.history) end
  call('HLEN', jobs)
  if ARG.move then upcoming = select(2, move_plain()) end
  local any_ready = call('LLEN', KEY.ready) > 0
  -- This is also the first write, and needs no memory, so a full Redis lets the rest run.
  tickets = call('RPOP', popped, LIMIT.over_any_claim) or {}
  if #tickets < want and any_ready then
    local more = call('RPOP', KEY.ready, string.format('%d', want - #tickets))
    if #tickets == 0 then
      tickets = more
    else
      for i = 1, #more do tickets[#tickets + 1] = more[i] end
    end
  end

  local n = #tickets
  if n == 0 then
    call('HLEN', KEY.running)
  else
    local byte, ids = string.byte, {unpack(tickets)} -- sized at once, rather than grown
    for i = 1, n do ids[i] = sub(tickets[i], TICKET.id) end
    usual, records = n <= want, reader.records(ids)
    for i = 1, n do
      local record = records[i]
      -- A deadline is always the first field. A record too short to have fields is unusual too.
      local attempts_high, attempts_low, field = byte(record or '', RECORD.attempts, RECORD.fields)
      usual = usual and field and field ~= FIELD.deadline and attempts_high + attempts_low == 0 and byte(record, 1) == FORMAT.plain
        and sub(record, RECORD.stamp, RECORD.lane) == sub(tickets[i], 1, TICKET.lane)
    end
    usual = usual and hand_over(pool, ARG.list, tickets, ids)
    if not usual then
      for i = 1, n do ids[i] = tickets[n + 1 - i] end
      call('RPUSH', popped, unpack(ids)) -- every claim reads this list first
      reader.reset()
    end
  end
end

if usual then
  local statuses = ''
  if has_acks then
    local done, done_lists, done_tickets = ARG.whole_ids, ARG.done_lists, ARG.done_tickets
    local n = #done + #done_tickets
    if #done > 0 then
      local first = 1
      for _, claim in ipairs(ARG.whole_claims) do
        local list = lists .. claim.list
        local intact = redis.pcall('LLEN', list) == claim.size and call('LINDEX', list, '0') == claim.newest
        if intact then
          call('DEL', list)
          first = first + claim.size
        else
          for _ = 1, claim.size do table.remove(done, first) end
        end
        statuses = statuses .. string.rep(intact and ACK.applied or ACK.resend, claim.size)
      end
    end
    for i = 1, #done_tickets do
      local held = redis.pcall('LREM', lists .. done_lists[i], '-1', done_tickets[i]) == 1
      if held then done[#done + 1] = sub(done_tickets[i], TICKET.id) end
      statuses = statuses .. (held and ACK.applied or ACK.refused)
    end

    if #done == n then statuses = '' end
    if #done > 0 then
      call('HDEL', KEY.running, unpack(done))
      call('HDEL', jobs, unpack(done))
      if #tickets == 0 then tidy() end
      call('HINCRBY', meta, META.total_done, string.format('%d', #done))
      add_history(settings[4], n, ARG.history, pool, statuses)
    end
  end
  return REPLY{
    now = clock.now, micros = clock.micros, statuses = statuses, tickets = tickets, records = records or false,
    more = #tickets == want, next = upcoming or false, rare = false,
  }
end
