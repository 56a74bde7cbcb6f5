-- input.lua: record input from outside, once for its key. Safe to send twice.
-- ARGV: its record key, the input, a Close, an empty evidence page.
-- Reply: {"ok" or "repeat", its number}, {"gone"} or {"ended"}.
local key, input, close = ARGV[1], ARGV[2], ARGV[3]

local status = redis.call("HGET", run, "status")
if not status then return { "gone" } end
local number = redis.call("HGET", records, key)
if number then return { "repeat", number } end
if ended[status] then return { "ended" } end

number = redis.call("RPUSH", inputs, input)
redis.call("XADD", evidence, "*", "records", ARGV[4]) -- So that a commit can tell if this is rolled back.
redis.call("HSET", records, key, number)
redis.call("HSET", run, "inputs", number)
if status == "running" then send(world_queue, close) end
return { "ok", number }
