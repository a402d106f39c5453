-- Reads jobs.
--
-- ARGV   ids
-- Reply  the description of each that exists
--include queue record describe
local reply = {}
for i, record in ipairs(call('HMGET', jobs, unpack(ARGV))) do
  if record then reply[#reply + 1] = describe(ARGV[i], record) end
end
return reply
