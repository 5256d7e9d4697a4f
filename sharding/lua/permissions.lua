#!lua flags=allow-oom
-- Returns the names of the commands in ARGV that this user may not run. It touches no key.
-- It counts as a writing script, so a replica refuses it. A node at maxmemory does not.

local refused = {}
-- A server that only imitates Redis may lack this function.
if not redis.acl_check_cmd then return refused end

for _, line in ipairs(ARGV) do
  local words = {}
  for word in string.gmatch(line, '%S+') do words[#words + 1] = word end
  local checked, answer = pcall(redis.acl_check_cmd, unpack(words))
  -- The check raises this error for a command that has been renamed away.
  local unknown = not checked and string.find(tostring(answer), 'Invalid command')
  if unknown or not answer then refused[#refused + 1] = words[1] end
end
return refused
