-- The sorted set of a tiered shard. It holds everyone before the floor, and admits whoever is
-- before the gate. The two differ only while a refill has the gate further open.

local gate = redis.call('HMGET', STATE, 'gate_key', 'gate_player')
local gate_key, gate_player = tonumber(gate[1]) or END_KEY, gate[2] or ''

local function lower_floor_to_gate()
  shard.floor_key, shard.floor_player = gate_key, gate_player
  redis.call('HSET', STATE, 'floor_key', gate_key, 'floor_player', gate_player)
end

-- Evicts all but the best `keep`. The gate closes on a point, so a tie of any size is cut too.
local function trim_leaders()
  shard.sorted = redis.call('ZCARD', SORTED) - 1
  if shard.sorted <= shard.keep then return end
  local evicted = redis.call('ZRANGE', SORTED, shard.keep, shard.keep, 'WITHSCORES')
  gate_key, gate_player = tonumber(evicted[2]), evicted[1]
  redis.call('ZREMRANGEBYRANK', SORTED, shard.keep, -2)
  redis.call('HSET', STATE, 'gate_key', gate_key, 'gate_player', gate_player)
  shard.sorted = shard.keep
  if precedes(gate_key, gate_player, shard.floor_key, shard.floor_player) then lower_floor_to_gate() end
end
