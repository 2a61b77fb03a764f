-- The rules of rules.rs. A journal is one hash, so that it is there whole or not at all.
local FORMAT = 1
local journal, doubts, awaiting = KEYS[1], KEYS[2], KEYS[3]
local id, token, lease, retention = ARGV[2], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5])

local function check_format(format)
  if tonumber(format) ~= FORMAT then
    error(KEYS[1] .. ' has format ' .. tostring(format) .. ' and this release knows only format ' .. FORMAT
      .. '; upgrade resilience-runtime or choose another `prefix`', 0)
  end
end

local function read_head()
  if call('EXISTS', journal) == 0 then return nil end
  local fields = call('HMGET', journal, 'format', 'fingerprint', 'status', 'length', 'token', 'lease_until',
    'awaiting_lease_until', 'awaiting_until')
  check_format(fields[1])
  local lease_until = tonumber(fields[6] or fields[7])
  return {
    fingerprint = fields[2],
    status = fields[3],
    length = tonumber(fields[4]),
    token = fields[5],
    awaiting_until = tonumber(fields[8]),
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

-- Older releases would give a journal that awaits approval the usual retention as they claimed it. So it keeps its lease
-- in a field of another name: without `lease_until`, their script fails before it has written anything.
local function save_awaiting(head, lease_until)
  call('HSET', journal, 'status', head.status, 'length', head.length, 'token', token,
    'awaiting_lease_until', whole(lease_until), 'awaiting_until', whole(head.awaiting_until))
  call('HDEL', journal, 'lease_until')
  call('PEXPIREAT', journal, whole(math.max(lease_until, now, head.awaiting_until) + retention))
  call('SREM', doubts, id)
  call('ZADD', awaiting, whole(head.awaiting_until), id)
  call('ZREMRANGEBYSCORE', awaiting, '-inf', whole(now))
end

local function save(head, held)
  local lease_until = held and now + lease or 0
  if head.status == 'awaiting_approval' then return save_awaiting(head, lease_until) end
  call('HSET', journal, 'status', head.status, 'length', head.length, 'token', token, 'lease_until', whole(lease_until))
  if head.status == 'in_doubt' then
    call('PERSIST', journal)
    call('SADD', doubts, id)
    return
  end
  call('PEXPIREAT', journal, whole(math.max(lease_until, now) + retention))
  call('SREM', doubts, id)
  if head.awaiting_until then
    call('HDEL', journal, 'awaiting_lease_until', 'awaiting_until')
    call('ZREM', awaiting, id)
  end
end

function operations.greet()
  local format = call('GET', KEYS[1])
  if format then check_format(format) else call('SET', KEYS[1], FORMAT) end
end

-- Answers a claim, and takes the lease only if `writes`.
local function claim(writes)
  local reopen, has_fingerprint, fingerprint = ARGV[6] == '1', ARGV[7] == '1', ARGV[8]
  local head = read_head()
  if not head then
    if not has_fingerprint then return { 'missing', {} } end
    if not writes then return { 'granted', {} } end
    call('HSET', journal, 'format', FORMAT, 'fingerprint', fingerprint, 'function', ARGV[9], 'key', ARGV[10])
    if ARGV[11] then call('HSET', journal, 'tenant', ARGV[11]) end
    save({ status = 'open', length = 0 }, true)
    return { 'granted', {} }
  end
  if has_fingerprint and fingerprint ~= head.fingerprint then return { 'conflict', {} } end
  if head.leased and not head.owned then return { 'busy', {} } end
  local entries = read_entries(head, 0)
  if head.status == 'finished' and not head.owned and not reopen then return { 'finished', entries } end
  if writes then save(head, true) end
  return { 'granted', entries }
end

function operations.peek() return claim(false) end
function operations.claim() return claim(true) end

-- 1 if written, 0 if fenced, nil if the entries do not fit those stored.
function operations.append()
  local at, status, awaiting_until, count = tonumber(ARGV[6]), ARGV[7], tonumber(ARGV[8]), #ARGV - 8
  local head = read_head()
  if not head or head.token ~= token then return 0 end
  local stored = read_entries(head, at)
  local fits = at <= head.length
  for index = 1, math.min(#stored, count) do
    fits = fits and stored[index] == ARGV[8 + index]
  end
  if head.released then
    return (fits and #stored == count and status == 'finished' and head.status == 'finished') and 1 or 0
  end
  if not fits then return nil end
  if #stored > count then return 1 end
  for index = #stored + 1, count do
    call('HSET', journal, at + index - 1, ARGV[8 + index])
  end
  head.status, head.length, head.awaiting_until = status, at + count, awaiting_until or head.awaiting_until
  save(head, status ~= 'finished')
  return 1
end

function operations.keep_lease()
  local head = read_head()
  if not (head and head.owned) then return 0 end
  save(head, ARGV[6] == '1')
  return 1
end

function operations.forget()
  local head = read_head()
  if not (head and head.owned) then return 0 end
  call('DEL', journal)
  call('SREM', doubts, id)
  call('ZREM', awaiting, id)
  return 1
end

-- Renews the lease if this server has all of the owner's entries. WAIT covers only the writes of its own connection,
-- and a replica that has this write has every earlier one.
function operations.confirm()
  local head = read_head()
  if not (head and head.owned and head.length >= tonumber(ARGV[6])) then return 0 end
  save(head, true)
  return 1
end

function operations.list_doubts()
  return call('SMEMBERS', KEYS[1])
end

function operations.list_awaiting()
  return call('ZRANGEBYSCORE', KEYS[1], '(' .. whole(now), '+inf')
end

local function read_whole(head)
  local found = call('HMGET', journal, 'tenant', 'function', 'key')
  found[4] = read_entries(head, 0)
  return found
end

function operations.read_doubt()
  local head = read_head()
  if head and head.status == 'in_doubt' and not head.leased then return read_whole(head) end
end

function operations.read_awaiting()
  local head = read_head()
  if head and head.awaiting_until then return read_whole(head) end
end

function operations.now() return now end

return operations[ARGV[1]]()
