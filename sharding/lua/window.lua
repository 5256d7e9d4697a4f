-- Lists the sorted players around a point, or around an index.
-- Request: before, after, and either key and player or index.
-- Payload: the index of the point, the index of the first player listed, how many keys are below
--   that player's, the keys, the players.

if refused then return reply(refused) end

-- A binary search over ranks, since Redis cannot seek by member inside a tie.
local function seek(key, player)
  local low = redis.call('ZCOUNT', SORTED, '-inf', key - 1)
  if player == '' then return low end
  local high = redis.call('ZCOUNT', SORTED, '-inf', key)
  while low < high do
    local middle = math.floor((low + high) / 2)
    if id_precedes(redis.call('ZRANGE', SORTED, middle, middle)[1], player) then
      low = middle + 1
    else
      high = middle
    end
  end
  return low
end

local index = math.min(request.index or seek(request.key, request.player), shard.sorted)
local first = math.max(index - request.before, 0)
local last = math.min(index + request.after, shard.sorted) - 1
local keys, players, better = {}, {}, first
if first <= last then
  local rows = redis.call('ZRANGE', SORTED, first, last, 'WITHSCORES')
  for at = 1, #rows / 2 do
    players[at], keys[at] = rows[2 * at - 1], tonumber(rows[2 * at])
  end
  if first > 0 then better = redis.call('ZCOUNT', SORTED, '-inf', keys[1] - 1) end
end
return reply(OK, { index, first, better, keys, players })
