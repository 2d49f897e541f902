-- For wrk: floods as one user, and counts the answers that are neither 200 nor 429.
-- Argument: a connection's mean pause between requests, in milliseconds.
local pause, thread
wrong = 0

function setup(t) thread = t end
function init(args) pause = tonumber(args[1]) end
function delay() return math.random(0, 2 * pause) end

function response(status)
  if status ~= 200 and status ~= 429 then wrong = wrong + 1 end
end

function done(summary)
  local errors = summary.errors
  print(string.format("RESULT %d", thread:get("wrong") + errors.connect + errors.read + errors.write))
end
