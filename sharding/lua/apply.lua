-- Applies the shard's part of the log from `need` to `through`, and moves the cursor there.
-- Request: through; players, keys (false removes) and packed (true for a bucket, false for the
--   sorted set), one item for each edit. KEYS has one bucket for each packed edit, in order.
-- Replies OK when the cursor is at `through` or beyond, and BEHIND when there is a gap before `need`.

if refused ~= MISSING and refused ~= BUILDING and not shard.retired and shard.cursor >= request.through then
  return reply(OK)
end
if refused then return reply(refused) end

local additions, pending = {}, 0

local function flush()
  if pending > 0 then redis.call('ZADD', SORTED, unpack(additions, 1, pending)) end
  pending = 0
end

local function edit_sorted(player, key)
  if key then
    additions[pending + 1], additions[pending + 2] = key, player
    pending = pending + 2
  else
    flush()
    redis.call('ZREM', SORTED, player)
  end
end

local tiered = shard.keep > 0
local keys, packed, bucket = request.keys, request.packed, 2
for at, player in ipairs(request.players) do
  local key = keys[at]
  if not packed[at] then
    edit_sorted(player, key)
  else
    bucket = bucket + 1
    local growth
    if key then
      growth = redis.call('HSET', KEYS[bucket], player, key)
    else
      growth = -redis.call('HDEL', KEYS[bucket], player)
    end
    shard.packed = shard.packed + growth
    if tiered then
      local leads = key and precedes(key, player, gate_key, gate_player)
      if leads or growth < 1 then edit_sorted(player, leads and key) end
    end
  end
end
flush()

if tiered then trim_leaders() else shard.sorted = redis.call('ZCARD', SORTED) - 1 end
shard.cursor = request.through
redis.call('HSET', STATE, 'cursor', shard.cursor, 'version', request.version, 'packed', shard.packed)
return reply(OK)
