-- seal.lua: list a segment that is durable, and delete from Redis what it holds. Safe to send twice.
-- ARGV: the plan as JSON (`_Plan` in sealing.py), and the segment as it is to be listed.
-- Reply: 1 if the segment is listed. 0, with nothing written, if the run was removed or rolled back since the
-- sealer read it, or if another sealer came first.
local plan, segment = cjson.decode(ARGV[1]), ARGV[2]

if redis.call("LINDEX", segments, plan.number) == segment then return 1 end
local status, copier, latest, length, digest =
  unpack(redis.call("HMGET", run, "status", "copier", "sealed", "length", "digest"))
if not (status or copier) or (latest or "") ~= plan.after or (plan.has_ended and not ended[status]) then return 0 end
if (plan.position[1] ~= length or plan.position[2] ~= digest) and (status or plan.position[1] ~= "0") then
  local page = entry_of(log, plan.position[1] .. "-0")
  if plan.has_ended or not page or page[2][2] ~= plan.position[2] then return 0 end
end
for _, basis in ipairs(plan.bases) do
  if not entry_of(evidence, basis) then return 0 end
end

write_even_if_full()
redis.call("RPUSH", segments, segment)
in_parts("HSET", { run }, plan.fields)
in_parts("HDEL", { records }, plan.keys)
for place, stream in ipairs({ evidence, log, snapshot }) do
  local last = plan.last_ids[place]
  if last ~= "" then
    redis.call("XTRIM", stream, "MINID", last)
    redis.call("XDEL", stream, last)
  end
  if plan.has_ended and redis.call("XLEN", stream) == 0 then redis.call("DEL", stream) end
end
if not status then -- It is a copy, whose keys expire, and are counted by fill.lua.
  redis.call("HSET", run, "copied_keys", 0)
  redis.call("EXPIRE", segments, redis.call("TTL", run))
end
return 1
