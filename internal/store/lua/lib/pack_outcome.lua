-- Packs an outcome that involves no handler, as HistoryEntry.Append does in Go.
-- The due time is packed already. The text, a reason or who made the change, is under 128 bytes.
return function(outcome, id, due, origin, text)
  local low = #id % 256
  return string.char(outcome + FLAG.has_origin, (#id - low) / 256, low) .. id .. due .. origin .. string.char(0, 0, 0, #text) .. text
end
