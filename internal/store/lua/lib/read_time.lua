-- Undoes pack_time, for the six bytes from at.
return function(bytes, at)
  local a, b, c, d, e, f = string.byte(bytes, at, at + SIZE.time - 1)
  return ((((a * 256 + b) * 256 + c) * 256 + d) * 256 + e) * 256 + f
end
