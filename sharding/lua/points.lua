-- The order of (key, player) points.

-- Lua's own < on strings follows the server's locale; a sorted set compares bytes.
local byte = string.byte
local function id_precedes(a, b)
  for at = 1, #a < #b and #a or #b do
    local x, y = byte(a, at), byte(b, at)
    if x ~= y then return x < y end
  end
  return #a < #b
end

local function precedes(key, player, other_key, other_player)
  if key ~= other_key then return key < other_key end
  return id_precedes(player, other_player)
end
