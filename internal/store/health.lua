-- Returns when the data was founded, the time, whether the server names its
-- process, and whether it may evict records.
--
-- Another server process founds the data anew, since a snapshot or a promoted
-- replica may lack the last writes. So does ARGV[1] = 'true'. The script always
-- writes, so that a server that refuses writes is not healthy.
local function info(section)
  local text = redis.pcall('INFO', section)
  return type(text) == 'string' and text or ''
end

local process = info('server'):match('run_id:(%x+)') or ''
local founded, founder = (redis.call('GET', KEYS[2]) or ''):match('^(%d+) (%x*)$')
if founder ~= process or ARGV[1] == 'true' then founded = string.format('%.0f', now) end
redis.call('SET', KEYS[2], founded .. ' ' .. process)

local memory = info('memory')
local evicts = memory:find('maxmemory_policy:allkeys', 1, true) and not memory:find('\nmaxmemory:0', 1, true)
return {tonumber(founded), now, process ~= '' and 1 or 0, evicts and 1 or 0}
