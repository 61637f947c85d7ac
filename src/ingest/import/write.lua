-- Adds bits to the bitmap KEYS[1], and gives it ARGV[1] seconds to live (0: no expiry) if it has fewer than
-- ARGV[2] left or no expiry. After that, ARGV is 'bits' and their offsets, and the reply is how many were not
-- yet set. Or it is 'swap', an offset, the bytes last read there less their trailing zeros, and the bytes to
-- put in their place; the reply is 0, or -1 if another writer has been there since and nothing was written.
---@type string, integer
local key, reply = KEYS[1], 0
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
if ARGV[1] ~= '0' and redis.call('TTL', key) < tonumber(ARGV[2]) then
  redis.call('EXPIRE', key, ARGV[1])
end
return reply
