-- Returns what the node that holds KEYS[1] says of its memory, or false if the server or its ACL refuses INFO.

---@type string|table
local memory = redis.pcall("INFO", "memory")
return type(memory) == "string" and memory
