-- wrk's script: sends a request with a random player and event id each time, and keeps some of the answers.
-- Arguments: the file of the request's template, the number of players, a seed, and the file for the answers.
-- It prints "result CALLS FAILED MICROSECONDS P50 P99", with the delays in microseconds.

local KEEP_EVERY = 100
local threads = {}
local before, between, after, players, kept
local answered = 0
failed = 0 -- Global, so that `done` can get it from the thread.

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  local template = assert(io.open(args[1], "rb")):read("*a")
  before, between = template:match("^(.*)<player#>(.*)$")
  if between then
    local head, tail = between:match("^(.*)<random%-event%-id>(.*)$")
    between, after = head or between, tail
  else
    before = template
  end
  players = tonumber(args[2])
  math.randomseed(tonumber(args[3]))
  kept = assert(io.open(args[4], "w"))
  kept:setvbuf("line")
end

-- What replaces a placeholder has its length, so the lengths in the template stay right.
function request()
  if not between then
    return before
  end
  local text = before .. string.format("%09d", math.random(players) - 1) .. between
  if after then
    return text .. string.format("%09x%08x", math.random(2 ^ 31 - 1), math.random(2 ^ 31 - 1)) .. after
  end
  return text
end

function response(status, headers, body)
  if status ~= 200 or body == "" or (headers["grpc-status"] or "0") ~= "0" then
    failed = failed + 1
    return
  end
  if answered % KEEP_EVERY == 0 then
    kept:write(#body, "\n", body, "\n")
  end
  answered = answered + 1
end

function done(summary, latency)
  local errors = summary.errors
  local failures = threads[1]:get("failed") + errors.connect + errors.read + errors.write + errors.timeout
  print("result", summary.requests, failures, summary.duration, latency:percentile(50), latency:percentile(99))
end
