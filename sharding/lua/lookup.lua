-- Finds players' keys: in the buckets if KEYS has one for each player, otherwise in the sorted set.
-- Request: players. Payload: one key for each, or false.
-- Replies DAMAGED if a bucket has been lost.

if refused then return reply(refused) end

local found = {}
if #KEYS == 2 then
  found = redis.call('ZMSCORE', SORTED, unpack(request.players))
  for at = 1, #found do found[at] = tonumber(found[at]) or false end
else
  for at, player in ipairs(request.players) do
    found[at] = tonumber(redis.call('HGET', KEYS[at + 2], player)) or false
    if not found[at] and redis.call('HEXISTS', KEYS[at + 2], '') == 0 then return reply(DAMAGED) end
  end
end
return reply(OK, found)
