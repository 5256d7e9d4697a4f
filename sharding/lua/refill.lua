-- One step of a tiered shard's search of its buckets for new leaders.
-- Request: scan, the index of the first bucket in KEYS; or -1, with keep, to start a search.
-- It does nothing unless the search is at that bucket, so any coordinator may drive it. No player is missed,
-- because a split only moves players to a later bucket, and writes during the search add leaders themselves.

if refused then return reply(refused) end
if request.scan ~= shard.scan then return reply(OK) end

if shard.scan < 0 then
  shard.scan, shard.keep = 0, math.max(shard.keep, request.keep)
  redis.call('HSET', STATE, 'scan', 0, 'keep', shard.keep, 'gate_key', END_KEY, 'gate_player', '')
  return reply(OK)
end

for bucket = 3, #KEYS do
  if redis.call('HEXISTS', KEYS[bucket], '') == 0 then return reply(DAMAGED) end
  local fields = redis.call('HGETALL', KEYS[bucket])
  for at = 1, #fields, 2 do
    local player, key = fields[at], tonumber(fields[at + 1])
    if player ~= '' and precedes(key, player, gate_key, gate_player) then
      redis.call('ZADD', SORTED, key, player)
    end
  end
  trim_leaders()
  shard.scan = shard.scan + 1
end
if shard.scan >= shard.buckets then
  shard.scan = -1
  lower_floor_to_gate()
end
redis.call('HSET', STATE, 'scan', shard.scan)
return reply(OK)
