---@meta
-- What the server gives a script.

---@type string[]
KEYS = {}

---@type string[]
ARGV = {}

redis = {}

---@param command string
---@param ... string|number
---@return any
function redis.call(command, ...) end

---@param message string
---@return {err: string}
function redis.error_reply(message) end

---As `call`, but an error is returned as a table.
---@param command string
---@param ... string|number
---@return any
function redis.pcall(command, ...) end

---Absent before Redis 7.
---@type (fun(command: string, ...: string): boolean)?
redis.acl_check_cmd = nil

cjson = {}

---@param json string
---@return any
function cjson.decode(json) end
