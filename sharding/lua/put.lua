-- Replaces a small view's only shard with its players as of `through`, or starts it.
-- Request: through, players, keys.
-- Replies OK when the cursor is at `through` or beyond.

if shard.retired or shard.builder then return reply(shard.retired and STALE or BUILDING) end
if refused ~= MISSING and shard.cursor >= request.through then return reply(OK) end

local members = { END_KEY, '' }
for at, player in ipairs(request.players) do
  members[2 * at + 1], members[2 * at + 2] = request.keys[at], player
end
redis.call('UNLINK', STATE, SORTED)
redis.call('ZADD', SORTED, unpack(members))
shard.cursor, shard.sorted = request.through, #request.players
redis.call('HSET', STATE, 'cursor', shard.cursor)
return reply(OK)
