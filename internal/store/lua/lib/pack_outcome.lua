-- Packs an outcome that involves no handler, as HistoryEntry.Append does in Go.
-- The due time is packed already. The reason must be under 128 bytes.
return function(outcome, id, due, origin, reason)
  local low = #id % 256
  return string.char(outcome + FLAG.has_origin, (#id - low) / 256, low) .. id .. due .. origin .. string.char(0, 0, 0, #reason) .. reason
end
