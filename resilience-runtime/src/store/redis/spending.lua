-- One account of a budget, by the rules of `store/spending.rs`. Amounts are in billionths. They are added by the
-- server and returned as text, since Lua's numbers are exact only to 2^53.
local account, expiries, own_limit = KEYS[1], KEYS[2], KEYS[3]
local MOST = 4e18

function operations.set_limit()
  if ARGV[2] then call('SET', KEYS[1], ARGV[2]) else call('DEL', KEYS[1]) end
end

local function figure(name)
  return call('HGET', account, name) or '0'
end

-- The holds to take out of `expiries`. That comes last, since an empty set is deleted, and while its slot moves to
-- another node, a script fails at any command on a missing key.
local ended = {}

-- `charge` is nil for a hold that has expired.
local function replace_hold(id, charge)
  local held = call('HGET', account, 'hold:' .. id)
  if held or not charge then ended[id] = true end
  if not held then return end
  call('HDEL', account, 'hold:' .. id)
  if held ~= '0' then call('HINCRBY', account, 'held', '-' .. held) end
  if tonumber(figure('spent')) < MOST then call('HINCRBY', account, 'spent', charge or held) end
end

-- Charges the expired holds, and gives the limit. ARGV[2] is the usual limit, and ARGV[3] how long to keep the account.
local function open()
  for _, id in ipairs(call('ZRANGEBYSCORE', expiries, '-inf', whole(now))) do replace_hold(id) end
  return call('GET', own_limit) or ARGV[2]
end

local function is_news(alert, limit)
  if call('HGET', account, alert) == limit then return 0 end
  call('HSET', account, alert, limit)
  return 1
end

local function reply(granted, limit, announces, is_turned_away)
  local spent, most = tonumber(figure('spent')), tonumber(limit)
  local low = announces and spent > 0 and spent >= most - math.floor(most / 5) and is_news('low_under', limit) or 0
  local all = announces and (is_turned_away or spent >= most) and is_news('spent_under', limit) or 0
  call('PEXPIRE', account, ARGV[3])
  call('PEXPIRE', expiries, ARGV[3])
  for id in pairs(ended) do call('ZREM', expiries, id) end
  return { granted, limit, figure('spent'), figure('held'), low, all }
end

function operations.hold()
  local limit, id, amount = open(), ARGV[4], tonumber(ARGV[5])
  if call('HEXISTS', account, 'hold:' .. id) == 1 then return reply(1, limit) end
  local spent, most = tonumber(figure('spent')), tonumber(limit)
  local fits = spent + tonumber(figure('held')) + amount <= most
  if fits then
    call('HINCRBY', account, 'held', ARGV[5])
    call('HSET', account, 'hold:' .. id, ARGV[5])
    call('ZADD', expiries, whole(now + ARGV[6]), id)
    ended[id] = nil
  end
  return reply(fits and 1 or 0, limit, true, amount <= most and spent + amount > most)
end

function operations.settle()
  local limit = open()
  replace_hold(ARGV[4], ARGV[5])
  return reply(0, limit, true)
end

function operations.balance()
  return reply(0, open())
end

return operations[ARGV[1]]()
