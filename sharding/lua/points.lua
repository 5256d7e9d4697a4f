-- The order of (key, player) points.

-- Lua's own < on strings follows the server's locale; a sorted set compares bytes.
local function id_precedes(a, b)
  for at = 1, math.min(#a, #b) do
    local x, y = a:byte(at), b:byte(at)
    if x ~= y then return x < y end
  end
  return #a < #b
end

local function precedes(key, player, other_key, other_player)
  if key ~= other_key then return key < other_key end
  return id_precedes(player, other_player)
end
