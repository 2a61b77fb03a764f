local MINUTE, HOUR = 60000, 3600000
local CENTURY = 100 * 365 * 24 * HOUR

-- Health

local breaker, trial, hold = KEYS[1], KEYS[2], KEYS[3]

local function health()
  local state = call('HMGET', breaker, 'version', 'reason', 'open_until')
  local cooldown_left = math.max((tonumber(state[3]) or 0) - now, 0)
  return { tonumber(state[1]) or 0, state[2], cooldown_left, math.max(call('PTTL', hold), 0) }
end

operations.health = health

function operations.set_breaker()
  local seen, cooldown, reason = tonumber(ARGV[2]), tonumber(ARGV[3]) or 0, ARGV[4]
  if health()[1] == seen then
    call('HSET', breaker, 'version', whole(seen + 1))
    if reason then
      call('HSET', breaker, 'reason', reason, 'open_until', whole(now + cooldown))
    else
      call('HDEL', breaker, 'reason', 'open_until')
    end
    call('PEXPIRE', breaker, whole(cooldown + HOUR))
    call('DEL', trial)
  end
  return health()
end

function operations.claim_trial()
  local token, ttl = ARGV[2], tonumber(ARGV[3])
  local state = health()
  local granted = state[2] and state[3] == 0 and (call('GET', trial) or token) == token
  if granted then
    call('SET', trial, token, 'PX', whole(ttl))
    call('PEXPIRE', breaker, whole(ttl + HOUR))
  end
  return { granted and 1 or 0, state }
end

function operations.claim_early_trial()
  return call('SET', KEYS[1], 1, 'NX', 'PX', ARGV[2]) and 1 or 0
end

function operations.release_trial()
  if call('GET', trial) == ARGV[2] then call('DEL', trial) end
end

function operations.hold()
  if tonumber(ARGV[2]) > math.max(call('PTTL', hold), 0) then call('SET', hold, 1, 'PX', ARGV[2]) end
end

-- Rate limits. A bucket is stored as its debt: the time it needed, at some moment, to be full again.

-- The limited buckets, each with the debt it would have after giving its amount.
local function draw(requests, tokens)
  local buckets = {}
  for index, bucket in ipairs({ { name = 'requests', amount = requests }, { name = 'tokens', amount = tokens } }) do
    local limit = tonumber(ARGV[1 + index])
    if limit >= 0 then
      local stored = call('HMGET', KEYS[1], bucket.name .. '_debt', bucket.name .. '_at')
      local owed = stored[1] and math.max(stored[1] - math.max(now - stored[2], 0), 0) or 0
      bucket.debt = math.min(math.max(owed + bucket.amount * MINUTE / math.max(limit, 1), 0), CENTURY)
      buckets[#buckets + 1] = bucket
    end
  end
  return buckets
end

local function settle(buckets)
  for _, bucket in ipairs(buckets) do
    call('HSET', KEYS[1], bucket.name .. '_debt', bucket.debt, bucket.name .. '_at', whole(now))
    local keep = math.ceil(bucket.debt) + 1
    if keep > call('PTTL', KEYS[1]) then call('PEXPIRE', KEYS[1], whole(keep)) end
  end
end

function operations.reserve()
  local buckets, wait = draw(1, tonumber(ARGV[4])), 0
  for _, bucket in ipairs(buckets) do
    -- The margin keeps rounding from making the last request of a full bucket wait.
    wait = math.max(wait, math.ceil(bucket.debt - MINUTE - 1e-6))
  end
  if wait > tonumber(ARGV[5]) then return { 0, wait } end
  settle(buckets)
  return { 1, wait }
end

function operations.refund()
  settle(draw(-tonumber(ARGV[4]), -tonumber(ARGV[5])))
end

-- Cache

function operations.cache_get()
  local found = call('HMGET', KEYS[1], 'value', 'at')
  return found[1] and { found[1], math.max(now - found[2], 0) }
end

function operations.cache_put()
  call('HSET', KEYS[1], 'value', ARGV[2], 'at', whole(now))
  call('PEXPIRE', KEYS[1], ARGV[3])
end

return operations[ARGV[1]]()
