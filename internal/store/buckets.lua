-- Takes a token from each bucket, or gives one back.
--
-- KEYS[2] and on are the buckets. ARGV[1] is the longest wait in microseconds,
-- negative for a refund. Each bucket then has three arguments: its interval, its
-- burst, and the tokens to lease on top. The reply is the wait, the index of the
-- slowest bucket, and the tokens leased from each.
--
-- This is GCRA with the arrival time kept as "tokens owed at a time", which
-- stays right when a rate is changed or the clock steps back. A full bucket has no key.
local maxWait = tonumber(ARGV[1])
local stored = redis.call('MGET', unpack(KEYS, 2))
local buckets, longest, slowest = {}, 0, 0
for i = 1, #stored do
  local interval, burst, lease = tonumber(ARGV[3 * i - 1]), tonumber(ARGV[3 * i]), tonumber(ARGV[3 * i + 1])
  local owed = 0
  if stored[i] and #stored[i] == 16 then
    local tokens, at = struct.unpack('<dd', stored[i])
    owed = math.max(0, tokens - math.max(0, now - at) / interval)
  end
  local wait = (owed + 1 - burst) * interval
  if wait > longest then longest, slowest = wait, i - 1 end
  if owed + 1 + lease > burst / 2 then lease = 0 end
  buckets[i] = {interval = interval, owed = owed, lease = lease}
end

local reply = {math.ceil(longest), slowest}
if maxWait >= 0 and longest > maxWait then return reply end
for i, bucket in ipairs(buckets) do
  local owed = math.max(0, bucket.owed + (maxWait < 0 and -1 or 1 + bucket.lease))
  local fullIn = string.format('%d', owed * bucket.interval / 1000 + 2)
  redis.call('SET', KEYS[i + 1], struct.pack('<dd', owed, now), 'PX', fullIn)
  reply[i + 2] = bucket.lease
end
return reply
