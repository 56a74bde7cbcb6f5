-- members.lua: forget the members whose heartbeat has lapsed, and note one's own. Safe to send twice.
-- KEYS: the members, scored by expiry.  ARGV: a member (or ""), its lease in ms.  Reply: the live members.
local members, member, lease_ms = KEYS[1], ARGV[1], tonumber(ARGV[2])

local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
if member == "" then return redis.call("ZRANGEBYSCORE", members, string.format("(%d", now), "+inf") end
redis.call("ZREMRANGEBYSCORE", members, "-inf", string.format("%d", now)) -- First, so a full server allows the rest.
redis.call("ZADD", members, string.format("%d", now + lease_ms), member)
return {}
