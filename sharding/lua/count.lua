-- Counts the sorted players with a key below each of the given ones. With none, it is a probe.
-- Request: keys. Payload: one count for each.

if refused then return reply(refused) end

local counts = {}
for at, key in ipairs(request.keys) do
  counts[at] = redis.call('ZCOUNT', SORTED, '-inf', key - 1)
end
return reply(OK, counts)
