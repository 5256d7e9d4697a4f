-- Adds buckets by linear hashing: each new one takes half the players of one old one.
-- KEYS: a pair for each new bucket, the one to split and then the new one.
-- Replies DAMAGED if a bucket has been lost.

if refused then return reply(refused) end

-- Writing a bucket afresh returns it to the packed encoding, should it ever have outgrown that.
local function rewrite(bucket, fields)
  redis.call('DEL', bucket)
  for at = 1, #fields, 4000 do
    redis.call('HSET', bucket, unpack(fields, at, math.min(at + 3999, #fields)))
  end
  redis.call('HSET', bucket, '', 0)
end

for pair = 3, #KEYS, 2 do
  if redis.call('HEXISTS', KEYS[pair], '') == 0 then return reply(DAMAGED) end
  local modulus = 2
  while modulus <= shard.buckets do modulus = modulus * 2 end
  local fields, staying, leaving = redis.call('HGETALL', KEYS[pair]), {}, {}
  for at = 1, #fields, 2 do
    local player = fields[at]
    if player ~= '' then
      local hash = tonumber(redis.sha1hex(player):sub(1, 8), 16)
      local side = hash % modulus == shard.buckets and leaving or staying
      local size = #side
      side[size + 1], side[size + 2] = player, fields[at + 1]
    end
  end
  rewrite(KEYS[pair], staying)
  rewrite(KEYS[pair + 1], leaving)
  shard.buckets = redis.call('HINCRBY', STATE, 'buckets', 1)
end
return reply(OK)
