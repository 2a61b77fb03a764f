-- The start of every script. ARGV[1] names the function of `operations` to run. Times are in milliseconds.
local call = redis.call
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local operations = {}

-- Redis may write a large Lua number with an exponent, which its own commands then refuse.
local function whole(number)
  return string.format('%.0f', number)
end

-- The rules of rules.rs. A journal is one hash, so that it is there whole or not at all.
local FORMAT = 1
local journal, doubts = KEYS[1], KEYS[2]
local id, token, lease, retention = ARGV[2], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5])

local function check_format(format)
  if tonumber(format) ~= FORMAT then
    error(KEYS[1] .. ' has format ' .. tostring(format) .. ' and this release knows only format ' .. FORMAT
      .. '; upgrade resilience-runtime or choose another `prefix`', 0)
  end
end

local function read_head()
  if call('EXISTS', journal) == 0 then return nil end
  local fields = call('HMGET', journal, 'format', 'fingerprint', 'status', 'length', 'token', 'lease_until')
  check_format(fields[1])
  local lease_until = tonumber(fields[6])
  return {
    fingerprint = fields[2],
    status = fields[3],
    length = tonumber(fields[4]),
    token = fields[5],
    released = lease_until == 0,
    leased = lease_until > now,
    owned = fields[5] == token and lease_until ~= 0,
  }
end

local function read_entries(head, from)
  local entries = {}
  for position = from, head.length - 1 do
    entries[#entries + 1] = call('HGET', journal, position)
      or error(journal .. ' has lost entries; restore it from a backup', 0)
  end
  return entries
end

local function save(head, held)
  local lease_until = held and now + lease or 0
  call('HSET', journal, 'status', head.status, 'length', head.length, 'token', token, 'lease_until', whole(lease_until))
  if head.status == 'in_doubt' then
    call('PERSIST', journal)
    call('SADD', doubts, id)
  else
    call('PEXPIREAT', journal, whole(math.max(lease_until, now) + retention))
    call('SREM', doubts, id)
  end
end

function operations.greet()
  local format = call('GET', KEYS[1])
  if format then check_format(format) else call('SET', KEYS[1], FORMAT) end
end

function operations.claim()
  local reopen, has_fingerprint, fingerprint = ARGV[6] == '1', ARGV[7] == '1', ARGV[8]
  local head = read_head()
  if not head then
    if not has_fingerprint then return { 'missing', {} } end
    call('HSET', journal, 'format', FORMAT, 'fingerprint', fingerprint, 'function', ARGV[9], 'key', ARGV[10])
    if ARGV[11] then call('HSET', journal, 'tenant', ARGV[11]) end
    save({ status = 'open', length = 0 }, true)
    return { 'granted', {} }
  end
  if has_fingerprint and fingerprint ~= head.fingerprint then return { 'conflict', {} } end
  if head.leased and not head.owned then return { 'busy', {} } end
  local entries = read_entries(head, 0)
  if head.status == 'finished' and not head.owned and not reopen then return { 'finished', entries } end
  save(head, true)
  return { 'granted', entries }
end

-- 1 if written, 0 if fenced, nil if the entries do not fit those stored.
function operations.append()
  local at, status, count = tonumber(ARGV[6]), ARGV[7], #ARGV - 7
  local head = read_head()
  if not head or head.token ~= token then return 0 end
  local stored = read_entries(head, at)
  local fits = at <= head.length
  for index = 1, math.min(#stored, count) do
    fits = fits and stored[index] == ARGV[7 + index]
  end
  if head.released then
    return (fits and #stored == count and status == 'finished' and head.status == 'finished') and 1 or 0
  end
  if not fits then return nil end
  if #stored > count then return 1 end
  for index = #stored + 1, count do
    call('HSET', journal, at + index - 1, ARGV[7 + index])
  end
  save({ status = status, length = at + count }, status ~= 'finished')
  return 1
end

function operations.keep_lease()
  local head = read_head()
  if not (head and head.owned) then return 0 end
  save(head, ARGV[6] == '1')
  return 1
end

function operations.list_doubts()
  return call('SMEMBERS', KEYS[1])
end

function operations.read_doubt()
  local head = read_head()
  if not head or head.status ~= 'in_doubt' or head.leased then return nil end
  local doubt = call('HMGET', journal, 'tenant', 'function', 'key')
  doubt[4] = read_entries(head, 0)
  return doubt
end

return operations[ARGV[1]]()
