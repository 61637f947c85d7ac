-- Sets bit ARGV[3] of KEYS[1]. If this creates the key, or the key expires in fewer than ARGV[2] seconds, it
-- gets ARGV[1] seconds to live (0 means no expiry). A key that had no expiry never gets one.
--
-- Any further keys count for the same day, each with its bit in ARGV. The reply is 1 if the user was active
-- already, in any of the keys.
---@type boolean
local gets_expiry = false
if ARGV[1] ~= '0' then
  -- TTL is -2 for an absent key, and -1 for a key with no expiry.
  local seconds_left = redis.call('TTL', KEYS[1])
  gets_expiry = seconds_left ~= -1 and seconds_left < tonumber(ARGV[2])
end
---@type integer
local was_active = 0
for at = 2, #KEYS do
  was_active = math.max(was_active, redis.call('GETBIT', KEYS[at], ARGV[at + 2]))
end
was_active = math.max(was_active, redis.call('SETBIT', KEYS[1], ARGV[3], '1'))
if gets_expiry then
  redis.call('EXPIRE', KEYS[1], ARGV[1])
end
return was_active
