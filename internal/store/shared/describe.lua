-- Returns what get.go reads as one job: id, record, state, and score or owner.
local function describe(id, record)
  return {id, record, state_of(ticket_of(record, id))}
end
