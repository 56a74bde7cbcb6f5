-- stop.lua: pause or cancel a run, even on a full server. Safe to send twice.
-- ARGV: "paused" or "cancelled", the reason for a pause.  Reply: the run's status afterwards, or nil.
local wanted, reason = ARGV[1], ARGV[2]

local status = redis.call("HGET", run, "status")
if not status or ended[status] then return status end
write_even_if_full()
if wanted == "paused" then
  pause(reason)
else
  local open = redis.call("HGETALL", holds)
  for index = 1, #open, 2 do -- Only a call that may have taken effect still needs a person.
    local is_readable, hold = pcall(cjson.decode, open[index + 1])
    local stays = is_readable and hold.kind == "in_doubt" and type(hold.tool) == "string"
    if not stays then redis.call("HDEL", holds, open[index]) end
  end
  change_status(wanted)
  drop_work()
end
return wanted
