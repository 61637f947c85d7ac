-- Gives each id its number, and the next free one if it has none.
-- KEYS: meta, buckets, the pages that the caller expects the next numbers in, then each id's bucket.
-- ARGV: the format, the size of a page, the first of those pages, how many they are, then the ids.
-- Replies with the stored format, the count, a key that was lost (or ''), and the numbers. There are no
-- numbers if the format is another, a key was lost, or the count is beyond those pages.
local meta, buckets = KEYS[1], KEYS[2]
local page_size, first_page, pages = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local stored = redis.call('HMGET', meta, 'format', 'count')
local format, count = stored[1] or ARGV[1], tonumber(stored[2] or '0')

---@param number number
---@return string
local function digits(number)
  return string.format('%d', number)
end

---@param lost string
---@param numbers string[]
---@return table
local function reply(lost, numbers)
  return { format, digits(count or 0), lost, numbers }
end

if format ~= ARGV[1] then
  return reply('', {})
end
local has_buckets = redis.call('EXISTS', buckets) == 1
if not count or not (count >= 0 and count < 2 ^ 53 and count % 1 == 0) or has_buckets and not stored[2] then
  count = 0
  return reply(meta, {})
end
if count > 0 and not has_buckets then
  return reply(buckets, {})
end

---@type string[], table<string, string>, integer[], string[]
local numbers, given, fresh, opened = {}, {}, {}, {}
local all_exist = redis.call('EXISTS', unpack(KEYS, 3 + pages)) == #ARGV - 4
for at = 1, #ARGV - 4 do
  local id, bucket = ARGV[4 + at], KEYS[2 + pages + at]
  local number = given[id] or redis.call('HGET', bucket, id)
  if not number then
    if not all_exist and redis.call('EXISTS', bucket) == 0 then
      local bit = string.match(bucket, '%d+$')
      if redis.call('GETBIT', buckets, bit) == 1 then
        return reply(bucket, {})
      end
      opened[at] = bit
    end
    number = digits(count + #fresh)
    given[id] = number
    fresh[#fresh + 1] = at
  end
  numbers[at] = number
end
if #fresh == 0 then
  return reply('', numbers)
end

local page, last_page = math.floor(count / page_size), math.floor((count + #fresh - 1) / page_size)
if page < first_page or last_page >= first_page + pages then
  return reply('', {})
end
for each = page, last_page do
  local key = KEYS[3 + each - first_page]
  if redis.call('LLEN', key) ~= math.max(count - each * page_size, 0) then
    return reply(key, {})
  end
end

-- A script does not roll back. A full server refuses only its first write, and these two change no
-- user, so a missing permission stops it while the map is still whole.
redis.call('HSET', meta, 'format', format, 'count', digits(count))
redis.call('SETBIT', buckets, 0, redis.call('GETBIT', buckets, 0))
for each = page, last_page do
  ---@type string[]
  local ids = {}
  for nth = math.max(each * page_size - count, 0) + 1, math.min((each + 1) * page_size - count, #fresh) do
    ids[#ids + 1] = ARGV[4 + fresh[nth]]
  end
  redis.call('RPUSH', KEYS[3 + each - first_page], unpack(ids))
end
for _, at in ipairs(fresh) do
  redis.call('HSET', KEYS[2 + pages + at], ARGV[4 + at], numbers[at])
  if opened[at] then
    redis.call('SETBIT', buckets, opened[at], 1)
  end
end
count = count + #fresh
redis.call('HSET', meta, 'count', digits(count))
return reply('', numbers)
