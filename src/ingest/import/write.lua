-- Adds bits to the bitmap KEYS[1]. If this creates the key, or the key expires in fewer than ARGV[2] seconds,
-- it gets ARGV[1] seconds to live (0 means no expiry). A key that had no expiry never gets one.
--
-- After that, ARGV is 'bits' and their offsets, and the reply is how many were not yet set. Or it is 'swap', an
-- offset, the bytes last read there less their trailing zeros, and the bytes to put in their place. The reply
-- is then 0, or -1 if another writer has been there since and nothing was written.
---@type string, integer
local key, reply = KEYS[1], 0
---@type boolean
local gets_expiry = false
if ARGV[1] ~= '0' then
  -- TTL is -2 for an absent key, and -1 for a key with no expiry.
  local seconds_left = redis.call('TTL', key)
  gets_expiry = seconds_left ~= -1 and seconds_left < tonumber(ARGV[2])
end
if ARGV[3] == 'bits' then
  for at = 4, #ARGV do
    reply = reply + 1 - redis.call('SETBIT', key, ARGV[at], '1')
  end
else
  local first, expected, merged = tonumber(ARGV[4]), ARGV[5], ARGV[6]
  local zeros = first + #expected
  if #expected > 0 and redis.call('GETRANGE', key, first, zeros - 1) ~= expected then
    return -1
  end
  if #expected < #merged and redis.call('BITCOUNT', key, zeros, first + #merged - 1) > 0 then
    return -1
  end
  redis.call('SETRANGE', key, first, merged)
end
if gets_expiry then
  redis.call('EXPIRE', key, ARGV[1])
end
return reply
