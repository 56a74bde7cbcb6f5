-- probe.lua: what this server or this user lacks. A script that is refused half-way keeps its earlier writes,
-- so that must be known before the first one runs. It writes nothing.
-- KEYS: any key of ours.  Reply: the first thing that is missing, or nil.
if not redis.acl_check_cmd then return "it is older than Redis 7.0" end
local key = KEYS[1]

for _, command in ipairs({
  { "PUBLISH", "hortus:hints:any", "" }, { "SUBSCRIBE", "hortus:hints:any" }, { "TIME" }, { "EXISTS", key },
  { "DEL", key }, { "EXPIRE", key, "1" }, { "HSET", key, "", "" }, { "HDEL", key, "" }, { "HGETALL", key },
  { "RPUSH", key, "" }, { "SADD", key, "" }, { "ZADD", key, "0", "" }, { "XADD", key, "*", "", "" },
  { "XRANGE", key, "-", "+" }, { "XGROUP", "CREATE", key, "any", "0" }, { "XACK", key, "any", "0" },
  { "XREADGROUP", "GROUP", "any", "any", "STREAMS", key, ">" }, { "HSET", "hortus:{any}:run", "", "" },
}) do
  if not redis.acl_check_cmd(unpack(command)) then return "this user may not " .. command[1] end
end
