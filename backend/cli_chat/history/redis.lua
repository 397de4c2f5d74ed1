-- Every operation on conversations, each one atomic. docs/history.md describes the keys.
-- ARGV: the layout's version, the operation, then its arguments.
-- The reply: the stored layout's version, then the operation's result unless that is newer.

local version_key, index, summaries, expiry, turns = unpack(KEYS)
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function has_expired(id)
  local deadline = redis.call('ZSCORE', expiry, id)
  return deadline and tonumber(deadline) < now
end

local function stored_summary(id)
  local summary = redis.call('HGET', summaries, id)
  return summary and cjson.decode(summary)
end

local function index_entries(summary)
  local tail = summary.last_message_at .. '\t' .. summary.session_id
  return {'id\t' .. summary.session_id, 'all\t' .. tail, 'site\t' .. summary.site_name .. '\t' .. tail}
end

local function unlist(id)
  local summary = stored_summary(id)
  if summary then redis.call('ZREM', index, unpack(index_entries(summary))) end
  redis.call('HDEL', summaries, id)
end

local function relist(summary)
  unlist(summary.session_id)
  redis.call('HSET', summaries, summary.session_id, cjson.encode(summary))
  for _, entry in ipairs(index_entries(summary)) do redis.call('ZADD', index, 0, entry) end
end

local function forget(id)
  unlist(id)
  redis.call('ZREM', expiry, id)
end

-- Redis drops expired turns by itself. This drops their listings, a bounded number at a time.
local function sweep()
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', expiry, 0, now - 1, 'LIMIT', 0, 500)) do
    forget(id)
  end
end

-- Brings the listings and the expiry up to date with the turns from `first` on, which `new` sums up.
local function note_write(new, first, ttl)
  local id = new.session_id
  local summary = tonumber(first) > 1 and stored_summary(id) or new
  summary.last_message_at, summary.turn_count = new.last_message_at, new.turn_count
  redis.call('SET', version_key, ARGV[1])
  relist(summary)
  if ttl == '0' then
    redis.call('PERSIST', turns)
    redis.call('ZREM', expiry, id)
  else
    local deadline = string.format('%.0f', now + ttl)
    redis.call('PEXPIREAT', turns, deadline)
    redis.call('ZADD', expiry, deadline, id)
  end
  sweep()
end

local operations = {}

function operations.summary(id)
  return redis.call('EXISTS', turns) == 1 and redis.call('HGET', summaries, id)
end

function operations.turns(first, last)
  return redis.call('LRANGE', turns, first, last)
end

-- The turns follow the named arguments. If they do not follow on, the result is the number of
-- turns that there are, and those that stand in their place.
function operations.append(new, first, ttl)
  new = cjson.decode(new)
  local count = redis.call('LLEN', turns)
  if tonumber(first) ~= count + 1 then
    return {count, redis.call('LRANGE', turns, first - 1, new.turn_count - 1)}
  end
  -- A full Redis refuses only a script's first write, so that must be the one that needs room.
  for at = 6, #ARGV do redis.call('RPUSH', turns, ARGV[at]) end
  note_write(new, first, ttl)
end

-- If that is not the last turn's number, the result holds the number of turns that there are.
function operations.replace(new, number, ttl, turn)
  local count = redis.call('LLEN', turns)
  if tonumber(number) ~= count then return {count} end
  redis.call('LSET', turns, -1, turn)
  note_write(cjson.decode(new), number, ttl)
end

function operations.truncate(id, keep, last_message_at)
  if redis.call('LLEN', turns) <= tonumber(keep) then return end
  local summary = stored_summary(id)
  redis.call('LTRIM', turns, 0, keep - 1)
  if summary then
    summary.turn_count, summary.last_message_at = tonumber(keep), last_message_at
    relist(summary)
  end
end

function operations.delete(id)
  redis.call('DEL', turns)
  forget(id)
end

-- Up to `limit` living conversations in a range of the index, each as {entry, summary}.
function operations.list(command, from, to, limit)
  local found, wanted = {}, tonumber(limit)
  while #found < wanted do
    local entries = redis.call(command, index, from, to, 'LIMIT', 0, math.min(wanted - #found, 500))
    if #entries == 0 then break end
    for _, entry in ipairs(entries) do
      local id = entry:match('.*\t(.*)')
      local summary = not has_expired(id) and redis.call('HGET', summaries, id)
      if summary then found[#found + 1] = {entry, summary} end
    end
    from = '(' .. entries[#entries]
  end
  return found
end

local version = tonumber(redis.call('GET', version_key) or ARGV[1])
if version > tonumber(ARGV[1]) then return {version, false} end
return {version, operations[ARGV[2]](ARGV[3], ARGV[4], ARGV[5], ARGV[6]) or false}
