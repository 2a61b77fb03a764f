-- The start of every script. ARGV[1] names the function of `operations` to run. Times are in milliseconds.
local call = redis.call
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local operations = {}

-- Redis may write a large Lua number with an exponent, which its own commands then refuse.
local function whole(number)
  return string.format('%.0f', number)
end

