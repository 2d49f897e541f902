-- For wrk: sends the tokens of users 0 to N-1 in turn, and compares every answer with a file.
-- Arguments: the file, N, and the one token to use if N is 1.
local requests, turn, expected, thread = {}, 0
wrong = 0

function setup(t) thread = t end

function init(args)
  expected = assert(io.open(args[1], "rb")):read("*a")
  local users = tonumber(args[2])
  for i = 1, users do
    local token = users == 1 and args[3] or "user" .. (i - 1)
    local headers = {["X-Auth-Token"] = token, ["Accept"] = "application/json", ["User-Agent"] = "bench"}
    if wrk.path:find("/auth/tokens") then headers["X-Subject-Token"] = token end
    requests[i] = wrk.format("GET", wrk.path, headers)
  end
  math.randomseed(os.time())
  turn = math.random(users) -- so that short rounds reach different users
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function response(status, _, body)
  if status ~= 200 or body ~= expected then wrong = wrong + 1 end
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format("RESULT %d %.0f %.0f %.0f %d", summary.requests, summary.duration * 1000,
    latency:percentile(50) * 1000, latency:percentile(99) * 1000, -- nanoseconds
    thread:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout))
end
