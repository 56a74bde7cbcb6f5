-- stop.lua: pause or cancel a run, even on a full server. Safe to send twice.
-- ARGV: "paused" or "cancelled", the reason for a pause.  Reply: the run's status afterwards, or nil.
local wanted, reason = ARGV[1], ARGV[2]

local status = redis.call("HGET", run, "status")
if not status or ended[status] then return status end
write_even_if_full()
if wanted == "paused" then
  pause(reason)
else
  change_status(wanted)
  redis.call("DEL", holds)
  drop_work()
end
return wanted
