-- Lists the sorted players around each of several anchors.
-- Request: spans, each in the order of `Span` in merge.py. An anchor is an index, or a key and a player.
-- Payload: a listing for each span, in the order of `Listing` in merge.py.
--
-- A row with its score costs more than a ZCOUNT does, so this counts first and lists as few as it can.

if refused then return reply(refused) end

local ROWS_PER_SEEK = 8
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

-- A binary search over ranks, since Redis cannot seek by member inside a tie. It stops at `width` rows.
local function narrow(low, high, width, player, id_at)
  while high - low > width do
    local middle = floor((low + high) / 2)
    if id_precedes(id_at(middle), player) then low = middle + 1 else high = middle end
  end
  return low, high
end

local function stored_id(index)
  return call('ZRANGE', SORTED, index, index)[1]
end

local function list_at_point(key, player, before, after, reach)
  local tie_start = count_below(key)
  local tie_stop = player == '' and tie_start or count_below(key + 1)
  -- One ZRANGE serves both the last steps of the search and the rows to list.
  local low, high = narrow(tie_start, tie_stop, ROWS_PER_SEEK, player, stored_id)
  local tied_from, tied_to = max(low - before, tie_start), min(high + after, tie_stop)
  local tied = tied_from < tied_to and call('ZRANGE', SORTED, tied_from, tied_to - 1)
  local function tied_id(index) return tied[index - tied_from + 1] end
  local index = min((narrow(low, high, 0, player, tied_id)), size)

  local first, stop = max(index - before, 0), min(index + after, size)
  if tie_start <= first and first < stop and stop <= tie_stop then
    local keys, players = {}, {}
    for at = 1, stop - first do keys[at], players[at] = key, tied_id(first + at - 1) end
    return { index, first, tie_start, keys, players }
  end
  local out_of_reach = reach and first < tie_start and count_below(key - reach) or 0
  first = max(first, out_of_reach)
  if reach and stop > tie_stop then stop = min(stop, count_below(key + reach + 1)) end
  local keys, players = rows(first, stop)
  return { index, first, first > out_of_reach and keys[1] and count_below(keys[1]) or first, keys, players }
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
