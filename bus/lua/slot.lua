-- slot.lua: book the run's next free moment for a model call. Sent twice, it wastes one.
-- ARGV: the ms between two calls.  Reply: the ms to wait.
local interval_ms = tonumber(ARGV[1])

if redis.call("EXISTS", run) == 0 then return 0 end
local now = now_ms()
local free_at = tonumber(redis.call("HGET", run, "next_slot_ms") or "0")
if free_at < 0 then free_at = interval_ms - free_at end -- Resumed, perhaps with another rate.
local slot = math.max(now, free_at)
write_even_if_full()
redis.call("HSET", run, "next_slot_ms", string.format("%.3f", slot + interval_ms))
return math.ceil(slot - now)
