-- Starts an empty shard where there is none, hidden from all but its builder.
-- Request: cursor, and keep (how many leaders a tiered shard holds). KEYS has bucket 0 if there are buckets.
-- Replies BUILDING if the shard exists, unless this same call made it.

if redis.call('EXISTS', STATE) == 1 then return reply(refused and BUILDING or OK) end

shard.cursor, shard.buckets, shard.sorted, shard.keep = request.cursor, #KEYS - 2, 0, request.keep
redis.call('UNLINK', unpack(KEYS))
redis.call('HSET', STATE, 'cursor', shard.cursor, 'builder', request.builder, 'version', request.version,
  'buckets', shard.buckets, 'keep', shard.keep)
redis.call('ZADD', SORTED, END_KEY, '')
if KEYS[3] then redis.call('HSET', KEYS[3], '', 0) end
return reply(OK)
