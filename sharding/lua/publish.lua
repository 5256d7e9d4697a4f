-- Opens a shard to readers and writers, once its builder has brought its cursor up to `need`.

if refused == BUILDING and not shard.builder then return reply(OK) end
if refused then return reply(refused) end

redis.call('HDEL', STATE, 'builder')
return reply(OK)
