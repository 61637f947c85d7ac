-- Applies writes if every guard holds. ARGV[1] is JSON, since some services limit a command's arguments: the
-- guards, each a key's index, a field and the value that it must have ("" for none); then the writes, each a
-- command, a key's index and its other arguments. The rest of ARGV are the values of the SETs, in order.
local guards, writes = unpack(cjson.decode(ARGV[1]))
for _, guard in ipairs(guards) do
  if (redis.call('HGET', KEYS[guard[1]], guard[2]) or '') ~= guard[3] then
    return 0
  end
end
---@type integer
local value = 1
for _, write in ipairs(writes) do
  if write[1] == 'SET' then
    value = value + 1
    redis.call('SET', KEYS[write[2]], ARGV[value])
  else
    redis.call(write[1], KEYS[write[2]], unpack(write[3]))
  end
end
return 1
