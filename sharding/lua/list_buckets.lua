-- Lists the players in the buckets named by KEYS.
-- Payload: their ids.

if refused then return reply(refused) end

local players = {}
for bucket = 3, #KEYS do
  for _, player in ipairs(redis.call('HKEYS', KEYS[bucket])) do
    if player ~= '' then players[#players + 1] = player end
  end
end
return reply(OK, players)
