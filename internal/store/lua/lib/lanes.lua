-- A lane is a sorted set of tickets that wait for their time, and the list that they go to then.
local plain = {scheduled = KEY.scheduled, ready = KEY.ready}
local urgent = {scheduled = KEY.scheduled_urgent, ready = KEY.ready_urgent}

return {
  plain = plain,
  urgent = urgent,
  in_order = {urgent, plain},
  of = function(ticket) return string.byte(ticket, TICKET.lane) == LANE.urgent and urgent or plain end,
}
