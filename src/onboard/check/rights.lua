-- Says which of the commands in ARGV the user may not run on KEYS[1], without running any, and what the
-- node that holds KEYS[1] says of its memory. Either answer is false where the server does not give it.

---@type string[]|false
local denied = false
if redis.acl_check_cmd then
  denied = {}
  for _, line in ipairs(ARGV) do
    ---@type string[]
    local words = {}
    for word in line:gmatch("%S+") do
      words[#words + 1] = word == "KEY" and KEYS[1] or word
    end
    -- It raises an error for a command that the server does not have.
    local is_known, is_allowed = pcall(redis.acl_check_cmd, unpack(words))
    if not (is_known and is_allowed) then
      denied[#denied + 1] = words[1]
    end
  end
end

---@type string|table
local memory = redis.pcall("INFO", "memory")
return { denied, type(memory) == "string" and memory }
