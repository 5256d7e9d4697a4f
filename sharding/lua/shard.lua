-- The start of every script. It reads the shard's state, and decides whether to refuse the request.
-- KEYS: the shard's state hash, its sorted set, then any packed buckets the script touches.
-- ARGV[1]: a MessagePack map, which keeps 53-bit integers exact. Every request has
--   need     the least cursor the shard must have reached
--   version  the version of the band's bounds that the caller knows
--   buckets  the bucket count from which the caller named its keys, if it named any
--   builder  the caller's token, if it is building the shard
-- Reply: a MessagePack array, in the order of `Reply` in shards.py.
--
-- The sorted set and each bucket always hold the member '', which is no player's id. That tells an empty
-- key from a lost one. It also keeps the key in existence, which Redis requires while its slot migrates.

local OK, MISSING, BUILDING, BEHIND, STALE, RESIZED, DAMAGED = 0, 1, 2, 3, 4, 5, 6
local STATE, SORTED = KEYS[1], KEYS[2]
local END_KEY = 2 ^ 53

local request = cmsgpack.unpack(ARGV[1])
local stored = redis.call('HMGET', STATE, 'cursor', 'version', 'buckets', 'packed', 'builder', 'retired',
  'floor_key', 'floor_player', 'keep', 'scan')
local shard = {
  cursor = tonumber(stored[1]),
  version = tonumber(stored[2]) or 0,
  buckets = tonumber(stored[3]) or 0,
  packed = tonumber(stored[4]) or 0,
  builder = stored[5] or nil,
  retired = stored[6],
  floor_key = tonumber(stored[7]) or END_KEY,
  floor_player = stored[8] or '',
  keep = tonumber(stored[9]) or 0,
  scan = tonumber(stored[10]) or -1,
  sorted = redis.call('ZCARD', SORTED) - 1,
}

local function reply(status, payload)
  return cmsgpack.pack({ status, shard.cursor or 0, shard.sorted, shard.packed, shard.buckets,
    shard.floor_key, shard.floor_player, shard.keep, shard.scan, payload or {} })
end

local function refusal()
  if shard.retired then return STALE end
  if not shard.cursor or shard.sorted < 0 then return MISSING end
  if shard.builder ~= request.builder then return BUILDING end
  if shard.version > request.version then return STALE end
  if shard.cursor < request.need then return BEHIND end
  if request.buckets and request.buckets ~= shard.buckets then return RESIZED end
end

local refused = refusal()
