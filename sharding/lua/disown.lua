-- Takes a shard out of service without freeing it.
-- Request: retire, to tell readers that the board has a new generation. Without it, the shard is marked
--   as missing, to be built again. If cursor is given, that happens only if the shard is still at it.

if request.retire then
  if redis.call('EXISTS', STATE) == 1 then redis.call('HSET', STATE, 'retired', 1) end
elseif not request.cursor or request.cursor == shard.cursor then
  redis.call('HDEL', STATE, 'cursor', 'retired')
end
return reply(OK)
