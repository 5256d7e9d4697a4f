-- Lists the sorted players around each of several anchors.
-- Request: spans, each in the order of `Span` in merge.py. An anchor is an index, a key and a player,
--   or a key and a fraction of the way through its tie.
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

-- Rows that all have one key need no scores.
local function list_tied(key, tie_start, index, first, players)
  local keys = {}
  for at = 1, #players do keys[at] = key end
  return { index, first, tie_start, keys, players }
end

local function list_in_tie(key, fraction, before, after)
  local tie_start, tie_stop = count_below(key), count_below(key + 1)
  local index = tie_start + floor(fraction * (tie_stop - tie_start) + 0.5)
  local first, stop = index - before, index + after
  if first < tie_start or stop > tie_stop or first == stop then return list_at_index(index, before, after) end
  return list_tied(key, tie_start, index, first, call('ZRANGE', SORTED, first, stop - 1))
end

-- Where few players are within reach, listing them all spares the search. Returns nil if there are many.
local function list_in_reach(key, player, most, reach)
  local last_key = min(key + reach, END_KEY - 1)
  local found = call('ZRANGE', SORTED, key - reach, last_key, 'BYSCORE', 'LIMIT', '0', most, 'WITHSCORES')
  if #found == 2 * most then return nil end
  local keys, players, ahead = {}, {}, 0
  for at = 1, #found / 2 do
    local its_key, its_player = tonumber(found[2 * at]), found[2 * at - 1]
    keys[at], players[at] = its_key, its_player
    if precedes(its_key, its_player, key, player) then ahead = at end
  end
  local first = count_below(key - reach)
  return { first + ahead, first, first, keys, players }
end

-- A binary search over ranks, since Redis cannot seek by member inside a tie. It stops at a few rows.
local function narrow(low, high, player)
  while high - low > ROWS_PER_SEEK do
    local middle = floor((low + high) / 2)
    if id_precedes(call('ZRANGE', SORTED, middle, middle)[1], player) then low = middle + 1 else high = middle end
  end
  return low, high
end

local function list_at_point(key, player, before, after, reach)
  local tie_start = count_below(key)
  local tie_stop = player == '' and tie_start or count_below(key + 1)
  local low, high = narrow(tie_start, tie_stop, player)
  -- One ZRANGE serves both the last steps of the search and the rows to list.
  local tied_from, tied_to = max(low - before, tie_start), min(high + after, tie_stop)
  local tied = tied_from < tied_to and call('ZRANGE', SORTED, tied_from, tied_to - 1)
  while low < high do
    local middle = floor((low + high) / 2)
    if id_precedes(tied[middle - tied_from + 1], player) then low = middle + 1 else high = middle end
  end
  local index = min(low, size)

  local first, stop = max(index - before, 0), min(index + after, size)
  if tie_start <= first and first < stop and stop <= tie_stop then
    local players = {}
    for at = 1, stop - first do players[at] = tied[first - tied_from + at] end
    return list_tied(key, tie_start, index, first, players)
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
  if type(anchor) == 'number' then
    listings[at] = list_at_index(min(anchor, size), before, after)
  elseif type(anchor[2]) == 'number' then
    listings[at] = list_in_tie(anchor[1], anchor[2], before, after)
  else
    -- A reach of 1 means that the keys are dense here.
    listings[at] = reach and reach > 1 and list_in_reach(anchor[1], anchor[2], 2 * (before + after), reach)
      or list_at_point(anchor[1], anchor[2], before, after, reach)
  end
end
return reply(OK, listings)
