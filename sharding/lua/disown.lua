-- Takes a shard out of service without freeing it.
-- Request: retire, to tell readers that the board has a new generation. Otherwise the shard will
--   count as missing and be built again; with cursor, only if it is still there.

if request.retire then
  if redis.call('EXISTS', STATE) == 1 then redis.call('HSET', STATE, 'retired', 1) end
elseif not request.cursor or request.cursor == shard.cursor then
  redis.call('HDEL', STATE, 'cursor', 'retired')
end
return reply(OK)
