-- Returns Unix ms as the six bytes, big-endian, that a record holds.
return function(ms)
  local low = ms % 16777216
  local high = (ms - low) / 16777216
  local a, b, c, d = high % 65536, high % 256, low % 65536, low % 256
  return string.char((high - a) / 65536, (a - b) / 256, b, (low - c) / 65536, (c - d) / 256, d)
end
