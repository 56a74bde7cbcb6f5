-- probe.lua: what this server or this user lacks. A script that is refused half-way keeps its earlier writes,
-- so that must be known before the first one runs. It writes nothing.
-- KEYS: any key of ours.  Reply: the first thing that is missing, or nil.
if not redis.acl_check_cmd then return "it is older than Redis 7.0" end
local stand_ins = { key = KEYS[1], run = "hortus:{any}:run" }

-- Every command of every script, then the chief ones that are sent directly.
for _, line in ipairs({
  "TIME", "PUBLISH hortus:hints:any x", "PUBLISH hortus:parcels:any x",
  "DEL run", "EXISTS run", "EXPIRE run 1", "PERSIST run", "LLEN run", "RPUSH run x",
  "HDEL run x", "HEXISTS run x", "HGET run x", "HGETALL run", "HINCRBY run x 1", "HINCRBYFLOAT run x 1",
  "HKEYS run", "HLEN run", "HMGET run x", "HSET run x x", "HSETNX run x x", "HVALS run",
  "XACK run x 0", "XADD run * x x", "XCLAIM run x x 0 0", "XDEL run 0", "XGROUP CREATE run x 0",
  "XGROUP DELCONSUMER run x x", "XLEN run", "XPENDING run x", "XRANGE run - +", "XREVRANGE run + -",
  "XREADGROUP GROUP x x STREAMS run >", "ZADD key 0 x", "ZRANGEBYSCORE key 0 0", "ZREMRANGEBYSCORE key 0 0",
  "SUBSCRIBE hortus:hints:any", "SADD key x", "SMEMBERS key", "SREM key x", "UNLINK run", "WAIT 0 0",
  "XREAD STREAMS run 0", "ZREM key x", "LINDEX run 0", "XTRIM run MINID 0", "TTL run",
}) do
  local words = {}
  for word in string.gmatch(line, "%S+") do words[#words + 1] = stand_ins[word] or word end
  local exists, is_allowed = pcall(redis.acl_check_cmd, unpack(words))
  if not exists then return "it has no command " .. words[1] end
  if not is_allowed then return "this user may not " .. words[1] end
end
