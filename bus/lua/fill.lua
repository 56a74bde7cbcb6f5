-- fill.lua: add one part to a run that is being copied in. Safe to send twice.
-- ARGV: the seconds that the run lives if its writer dies ("" once it is whole), the kind of part, its id, its
-- blob, then for a page of the log its digest, and for other parts the record keys that lead to it.
local seconds, kind, id, blob = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

if redis.call("EXISTS", run) == 0 then return 0 end
redis.call("HINCRBY", run, "commits", 1)
local function index()
  local fields = {}
  for place = 5, #ARGV do
    fields[#fields + 1] = ARGV[place]
    fields[#fields + 1] = id
  end
  in_parts("HSET", { records }, fields)
end

if kind == "log" then
  redis.pcall("XADD", log, id, "digest", ARGV[5], "events", blob) -- It fails if the page is there.
elseif kind == "evidence" then
  redis.pcall("XADD", evidence, id, "records", blob)
  index()
elseif kind == "input" then
  if redis.call("LLEN", inputs) < tonumber(id) then redis.call("RPUSH", inputs, blob) end
  index()
elseif kind == "header" then
  redis.call("HSET", run, unpack(ARGV, 5))
else
  redis.call("HSET", ({ spec = specs, text = records, hold = holds })[kind], id, blob)
end

for _, key in ipairs({ run, specs, log, evidence, records, inputs, holds }) do
  if seconds == "" then redis.call("PERSIST", key) else redis.call("EXPIRE", key, seconds) end
end
return 1
