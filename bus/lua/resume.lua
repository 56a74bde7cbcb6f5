-- resume.lua: mark a run running in a pool, and wake it. Safe to send twice.
-- ARGV: the `epoch` that the caller saw, the new epoch, a Wake, a packed spec to pin instead (or ""), the live
-- consumers as JSON, the holds to release as JSON, then fields and values for the header.
-- Reply: "ok"; "gone"; "ended"; or "overtaken", if another resume came between.
-- The Wake finds all that is outstanding: each stage that has a record passes it on without redoing it.
local seen_epoch, epoch, wake, spec = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local live, released = cjson.decode(ARGV[5]), cjson.decode(ARGV[6])

local status, current_epoch, driver = unpack(redis.call("HMGET", run, "status", "epoch", "driver"))
if not status then return "gone" end
if current_epoch == epoch then return "ok" end
local change = (ended[status] and driver and spec ~= "") and "reopened" or "resumed"
if not status_after[change .. " " .. status] then return "ended" end
if current_epoch ~= seen_epoch then return "overtaken" end

change_status(change)
redis.call("HSET", run, "epoch", epoch, "asleep_at", "-1", unpack(ARGV, 7))
-- Booked moments went with their calls. Negated, this tells slot.lua by when the last call had begun.
local next_slot = tonumber(redis.call("HGET", run, "next_slot_ms") or "0")
if next_slot > 0 then
  redis.call("HSET", run, "next_slot_ms", string.format("%.3f", -math.min(next_slot, now_ms())))
end
if spec ~= "" then redis.call("HSET", specs, redis.call("HINCRBY", run, "generation", 1), spec) end
in_parts("HDEL", { holds }, released)
redis.call("DEL", strikes)

local is_live, anyone_left = {}, false
for _, consumer in ipairs(live) do is_live[consumer] = true end
for _, consumer in ipairs(redis.call("HKEYS", leases)) do
  if is_live[consumer] then anyone_left = true else revoke(consumer) end
end
-- With no worker left, no call is in flight. Dropping the queued work also resets its count of crashed workers.
if not anyone_left then drop_work() end
for queue, key in pairs(queues) do
  if driver or queue ~= "registrar" then redis.pcall("XGROUP", "CREATE", key, roles[queue], "0", "MKSTREAM") end
end
wake_agents(wake)
notify_all()
return "ok"
