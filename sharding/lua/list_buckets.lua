-- Lists the players in the buckets named by KEYS.
-- Payload: a list of ids for each. It includes ''.

if refused then return reply(refused) end

local lists = {}
for bucket = 3, #KEYS do lists[bucket - 2] = redis.call('HKEYS', KEYS[bucket]) end
return reply(OK, lists)
