-- One step of freeing a shard that is out of service. KEYS has its highest buckets.
-- The state goes last, as it records what is left. UNLINK frees the sorted set in another thread.
-- Payload: {1} once nothing is left. Replies BUILDING, and frees nothing, if the shard is in service.

if not shard.retired and refused ~= MISSING and not shard.builder then return reply(BUILDING) end

redis.call('HDEL', STATE, 'cursor')
if request.buckets ~= shard.buckets then return reply(OK) end
if #KEYS > 2 then
  redis.call('UNLINK', unpack(KEYS, 3))
  shard.buckets = redis.call('HINCRBY', STATE, 'buckets', 2 - #KEYS)
end
if shard.buckets > 0 then return reply(OK) end
redis.call('UNLINK', STATE, SORTED)
return reply(OK, { 1 })
