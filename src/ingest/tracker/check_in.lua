-- Sets bit ARGV[3] of KEYS[1], and gives the key ARGV[1] seconds to live (0: no expiry) if it has fewer
-- than ARGV[2] left or no expiry. Any further keys count for the same day, each with its bit in ARGV.
-- Replies 1 if the user was active already, in any of the keys.
---@type integer
local was_active = 0
for at = 2, #KEYS do
  was_active = math.max(was_active, redis.call('GETBIT', KEYS[at], ARGV[at + 2]))
end
was_active = math.max(was_active, redis.call('SETBIT', KEYS[1], ARGV[3], '1'))
if ARGV[1] ~= '0' and redis.call('TTL', KEYS[1]) < tonumber(ARGV[2]) then
  redis.call('EXPIRE', KEYS[1], ARGV[1])
end
return was_active
