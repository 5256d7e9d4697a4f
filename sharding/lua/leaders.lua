-- Maintains the sorted set of a tiered shard, which has two limits. Every player before the floor is in it,
-- and a write adds any player before the gate. They differ only during a refill, which opens the gate.

local gate = redis.call('HMGET', STATE, 'gate_key', 'gate_player')
local gate_key, gate_player = tonumber(gate[1]) or END_KEY, gate[2] or ''

local function lower_floor_to_gate()
  shard.floor_key, shard.floor_player = gate_key, gate_player
  redis.call('HSET', STATE, 'floor_key', gate_key, 'floor_player', gate_player)
end

-- Evicts all but the best `keep`. The gate is a key and a player, so it can cut through a tie of any size.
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
