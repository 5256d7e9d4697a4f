-- Lists the sorted players around each of several anchors.
-- Request: spans, each in the order of `Span` in merge.py. An anchor is an index, or a key and a player.
-- Payload: a listing for each span, in the order of `Listing` in merge.py.
--
-- A row with its score costs more than a ZCOUNT does, so this counts first and lists as few as it can.

if refused then return reply(refused) end

local call, size, min, max, floor = redis.call, shard.sorted, math.min, math.max, math.floor

local function count_below(key)
  return call('ZCOUNT', SORTED, '-inf', key - 1)
end

local function rows(first, stop)
  local keys, players = {}, {}
  if first < stop then
    local found = call('ZRANGE', SORTED, first, stop - 1, 'WITHSCORES')
    for at = 1, stop - first do
      players[at], keys[at] = found[2 * at - 1], tonumber(found[2 * at])
    end
  end
  return keys, players
end

local function list_at_index(index, before, after)
  local first = max(index - before, 0)
  local keys, players = rows(first, min(index + after, size))
  return { index, first, first > 0 and keys[1] and count_below(keys[1]) or first, keys, players }
end

-- A binary search over ranks, since Redis cannot seek by member inside a tie.
local function seek_in_tie(low, high, player)
  while low < high do
    local middle = floor((low + high) / 2)
    if id_precedes(call('ZRANGE', SORTED, middle, middle)[1], player) then
      low = middle + 1
    else
      high = middle
    end
  end
  return low
end

local function list_at_point(key, player, before, after, reach)
  local low, high = 0, size
  if reach then
    low, high = count_below(key - reach), min(count_below(key + reach + 1), size)
    if low == high then return { low, low, low, {}, {} } end
  end
  local tie_start = count_below(key)
  local tie_stop = player == '' and tie_start or count_below(key + 1)
  local index = min(seek_in_tie(tie_start, tie_stop, player), size)
  local first, stop = max(index - before, low), min(index + after, high)
  if tie_start <= first and first < stop and stop <= tie_stop then
    local keys = {}
    for at = 1, stop - first do keys[at] = key end
    return { index, first, tie_start, keys, call('ZRANGE', SORTED, first, stop - 1) }
  end
  local keys, players = rows(first, stop)
  return { index, first, first > low and keys[1] and count_below(keys[1]) or first, keys, players }
end

local listings = {}
for at, span in ipairs(request.spans) do
  local anchor, before, after, reach = span[1], span[2], span[3], span[4]
  if type(anchor) == 'table' then
    listings[at] = list_at_point(anchor[1], anchor[2], before, after, reach)
  else
    listings[at] = list_at_index(min(anchor, size), before, after)
  end
end
return reply(OK, listings)
