-- Writes a whole number out in full. Lua by itself would use an exponent.
return function(n) return string.format('%d', n) end
