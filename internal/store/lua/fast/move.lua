-- The fast path for the usual move.
local move_plain = require('move_plain')

local moved, upcoming = move_plain()
if moved then return REPLY{moved = moved, next = upcoming} end
