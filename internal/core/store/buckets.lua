-- Serves a batch of requests for tokens, in order. `now` is in microseconds.
--
-- KEYS are the buckets. ARGV[1] is packed doubles: for each request its longest
-- wait (negative for a refund) and its number of charges, then for each charge
-- the index of its key, its interval and its burst. The reply holds each
-- request's wait and slowest charge.
--
-- This is GCRA with the arrival time kept as "tokens owed at a time", which
-- stays right when a rate is changed or the clock steps back. A full bucket has no key.
local owed, intervals, changed = {}, {}, {}
local stored = redis.call('MGET', unpack(KEYS))

local function debt(key, interval)
  if not owed[key] then
    owed[key] = 0
    if stored[key] and #stored[key] == 16 then
      local tokens, at = struct.unpack('<dd', stored[key])
      owed[key] = math.max(0, tokens - math.max(0, now - at) / interval)
    end
  end
  intervals[key] = interval
  return owed[key]
end

local batch, position, reply, keys = ARGV[1], 1, {}, {}
while position <= #batch do
  local maxWait, charges, key, interval, burst
  maxWait, charges, position = struct.unpack('<dd', batch, position)
  local longest, slowest = 0, 0
  for charge = 1, charges do
    key, interval, burst, position = struct.unpack('<ddd', batch, position)
    keys[charge] = key
    local wait = (debt(key, interval) + 1 - burst) * interval
    if wait > longest then longest, slowest = wait, charge - 1 end
  end
  if maxWait < 0 or longest <= maxWait then
    for charge = 1, charges do
      key = keys[charge]
      owed[key] = math.max(0, owed[key] + (maxWait < 0 and -1 or 1))
      changed[key] = true
    end
  end
  reply[#reply + 1] = math.ceil(longest)
  reply[#reply + 1] = slowest
end

for key in pairs(changed) do
  local fullIn = string.format('%d', owed[key] * intervals[key] / 1000 + 2)
  redis.call('SET', KEYS[key], struct.pack('<dd', owed[key], now), 'PX', fullIn)
end
return reply
