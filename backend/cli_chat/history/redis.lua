-- Every operation on one shard's conversations, each one atomic. docs/history.md describes the keys.
-- KEYS: the shard's own four, then any conversations'.
-- ARGV: the layout's version, the operation, then its arguments.
-- The reply: the stored layout's version, then the operation's result unless the versions differ.

local version_key, lists, pieces, old_summaries = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local taken = 2
local function take()
  taken = taken + 1
  return ARGV[taken]
end

-- The lists are one sorted set, so that eviction takes all of them or none. Its entry
-- "id<tab>ID<tab>JSON" says which other entries a conversation has.

local function listing_of(id)
  local start = 'id\t' .. id .. '\t'
  local entry = redis.call('ZRANGEBYLEX', lists, '[' .. start, '(' .. start .. '~', 'LIMIT', 0, 1)[1]
  if not entry then return nil end
  local turns, deadline, cursor, names = unpack(cjson.decode(entry:sub(#start + 1)))
  return {entry = entry, turns = turns, deadline = deadline, cursor = cursor, names = names}
end

local function entries_of(id, listing)
  local entries = {listing.entry}
  for _, name in ipairs(listing.names) do entries[#entries + 1] = name .. '\t' .. listing.cursor end
  if listing.deadline then entries[#entries + 1] = 'expiry\t' .. listing.deadline .. '\t' .. id end
  return entries
end

local function unlist(id)
  local listing = listing_of(id)
  if listing then redis.call('ZREM', lists, unpack(entries_of(id, listing))) end
  return listing and listing.turns or 0
end

local function list(id, turns, milliseconds_left, cursor, names)
  local deadline = milliseconds_left >= 0 and string.format('%015.0f', now + milliseconds_left)
  local listing = {deadline = deadline, cursor = cursor, names = names}
  listing.entry = 'id\t' .. id .. '\t' .. cjson.encode({turns, deadline, cursor, names})
  for _, entry in ipairs(entries_of(id, listing)) do redis.call('ZADD', lists, 0, entry) end
end

-- The pieces, their counts and who uses them are one hash, for the same reason.

local function use_pieces(id, number, digests, contents)
  local field = 'turn\t' .. id .. '\t' .. number
  local before = redis.call('HGET', pieces, field) or ''
  for digest in digests:gmatch('%S+') do
    if redis.call('HINCRBY', pieces, 'uses\t' .. digest, 1) == 1 then
      redis.call('HSET', pieces, digest, contents[digest])
    end
  end
  for digest in before:gmatch('%S+') do
    if redis.call('HINCRBY', pieces, 'uses\t' .. digest, -1) <= 0 then
      redis.call('HDEL', pieces, digest, 'uses\t' .. digest)
    end
  end
  if digests == '' then redis.call('HDEL', pieces, field) else redis.call('HSET', pieces, field, digests) end
end

local function release_pieces(id, first, last)
  for number = first, last do use_pieces(id, number, '') end
end

local function turn_count(key)
  return tonumber(redis.call('HGET', key, 'turns') or 0)
end

-- Redis drops an expired conversation by itself. This drops its entries and pieces, 200 at a time.
local function sweep()
  local due = string.format('(expiry\t%015.0f', now)
  local entries = redis.call('ZRANGEBYLEX', lists, '[expiry\t', due, 'LIMIT', 0, 200)
  for _, entry in ipairs(entries) do
    local id = entry:match('[^\t]*$')
    redis.call('ZREM', lists, entry)
    release_pieces(id, 1, unlist(id))
  end
  return #entries
end

-- A full Redis refuses only a script's first write, and only if it needs room. So what shortens a
-- conversation starts by deleting, and anything else by adding.
local function apply(key, change, fields, contents)
  local id, revision = change.id, redis.call('HGET', key, 'revision') or ''
  if revision ~= change.expected then return revision == change.revision end
  local had = turn_count(key)
  for number = change.turns + 1, had do redis.call('HDEL', key, 'summary' .. number, 'turn' .. number) end
  for at = 1, #fields, 2 do redis.call('HSET', key, fields[at], fields[at + 1]) end
  for number, digests in pairs(change.pieces) do use_pieces(id, number, digests, contents) end
  release_pieces(id, change.turns + 1, math.max(had, unlist(id)))
  local left = tonumber(change.ttl) or redis.call('PTTL', key)
  if left < 0 then redis.call('PERSIST', key) else redis.call('PEXPIRE', key, string.format('%.0f', left)) end
  list(id, change.turns, left, change.cursor, change.lists)
  return true
end

-- The entry "complete" says that the lists have not been evicted and begun anew. A shard earns it
-- by being empty on a server that has evicted nothing, or by being scanned.
local function is_new()
  if redis.call('EXISTS', version_key, lists, pieces) > 0 then return false end
  local stats = redis.pcall('INFO', 'stats')
  return type(stats) ~= 'string' or not stats:find('evicted_keys:[1-9]')
end

local function note_use(was_new)
  redis.call('SET', version_key, ARGV[1])
  if was_new then redis.call('ZADD', lists, 0, 'complete') end
end

local operations = {}

-- The arguments: how many pieces, each one's digest and content, then each change and its fields.
function operations.write()
  local contents, applied, was_new = {}, {}, is_new()
  for _ = 1, tonumber(take()) do
    local digest = take()
    contents[digest] = take()
  end
  while taken < #ARGV do
    local change, fields = cjson.decode(take()), {}
    for at = 1, change.fields * 2 do fields[at] = take() end
    applied[#applied + 1] = apply(KEYS[5 + #applied], change, fields, contents) and 1 or 0
  end
  note_use(was_new)
  sweep()
  return applied
end

function operations.delete()
  local id, had = take(), turn_count(KEYS[5])
  redis.call('DEL', KEYS[5])
  release_pieces(id, 1, math.max(had, unlist(id)))
end

-- For each id: its revision and summary; else its lists if it was evicted; else nothing.
function operations.heads()
  local heads = {}
  for at = 5, #KEYS do
    local id, head = take(), redis.call('HMGET', KEYS[at], 'revision', 'summary')
    if not head[1] then
      local listing = listing_of(id)
      local is_due = listing and (not listing.deadline or tonumber(listing.deadline) > now)
      head = is_due and {false, listing.names[2]} or {false, false}
    end
    heads[#heads + 1] = head
  end
  return heads
end

-- For each conversation, the fields of one kind of its last few turns.
function operations.turns()
  local kind, last, found = take(), tonumber(take()), {}
  for at = 5, #KEYS do
    local values, turns = {}, turn_count(KEYS[at])
    for number = math.max(turns - last, 0) + 1, turns do
      values[#values + 1] = redis.call('HGET', KEYS[at], kind .. number) or ''
    end
    found[#found + 1] = values
  end
  return found
end

function operations.pieces()
  local found = {}
  for at = 3, #ARGV do found[#found + 1] = redis.call('HGET', pieces, ARGV[at]) end
  return found
end

-- The arguments: the command, a limit, then the two ends of each range.
function operations.entries()
  local command, limit, found = take(), take(), {}
  while taken < #ARGV do
    local from = take()
    for _, entry in ipairs(redis.call(command, lists, from, take(), 'LIMIT', 0, limit)) do
      found[#found + 1] = entry
    end
  end
  return found
end

operations.sweep = sweep

function operations.check()
  note_use(is_new())
end

function operations.is_complete()
  return is_new() or redis.call('ZSCORE', lists, 'complete')
end

function operations.mark_complete()
  note_use(true)
end

-- Version 1's summaries stay until all its conversations are converted, and so mark an upgrade
-- that is under way. Only that upgrade may then run, and it may not run later.
local wanted, operation = tonumber(ARGV[1]), ARGV[2]
local version = tonumber(redis.call('GET', version_key) or wanted)
if version == wanted and redis.call('EXISTS', old_summaries) == 1 then version = 1 end
local upgrade_step = operation:match('^upgrade (.*)')
if version ~= (upgrade_step and 1 or wanted) then return {version, false} end
-- An upgrade frees memory, so it starts with a deletion, of nothing, to get past a full Redis.
if upgrade_step then redis.call('HDEL', pieces, '') end
return {version, operations[upgrade_step or operation]() or false}
