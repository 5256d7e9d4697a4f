-- Opens a shard that its builder has brought up to `need` to readers and writers.

if refused == BUILDING and not shard.builder then return reply(OK) end
if refused then return reply(refused) end

redis.call('HDEL', STATE, 'builder')
return reply(OK)
