-- fill.lua: add parts to a run that is being copied in. Safe to send twice.
-- ARGV: the copier's token, the seconds that the copy outlives a dead copier, the parts as JSON (each its kind,
-- its id and its words: see `_Part` in copy.py), then a blob for each part.
-- Reply: "ok"; or, with nothing written, "taken" if the uid is another's, or "lost" if keys expired or were evicted.
-- A header with no status is no run to any reader, so the copy is unseen until its last part.
local token, seconds, parts = ARGV[1], ARGV[2], cjson.decode(ARGV[3])
local kept = { run, specs, log, evidence, records, inputs, holds, segments, snapshot }

local copier, key_count, status = unpack(redis.call("HMGET", run, "copier", "copied_keys", "status"))
local existing = redis.call("EXISTS", unpack(kept))
if copier == token then
  if status then return "ok" end
  if existing < tonumber(key_count) then return "lost" end
elseif #parts > 0 then
  return "lost"
elseif existing > 0 then
  return "taken"
end
redis.call("HSET", run, "copier", token) -- It allocates, so a full server refuses the script here, whole.

local is_whole = false
for place, part in ipairs(parts) do
  local kind, id, words, blob = part[1], part[2], part[3], ARGV[3 + place]
  if kind == "log" then
    redis.pcall("XADD", log, id, "digest", words[1], "events", blob) -- It fails if the page is there.
  elseif kind == "evidence" then
    redis.pcall("XADD", evidence, id, "records", blob)
    index_records(words, id)
  elseif kind == "input" then
    if redis.call("LLEN", inputs) < tonumber(id) then redis.call("RPUSH", inputs, blob) end
    index_records(words, id)
  elseif kind == "snapshot" then
    redis.pcall("XADD", snapshot, id, "snapshot", blob)
  elseif kind == "header" then
    in_parts("HSET", { run }, words)
    is_whole = true
  else
    redis.call("HSET", ({ spec = specs, text = records, hold = holds })[kind], id, blob)
  end
end

redis.call("HSET", run, "copied_keys", redis.call("EXISTS", unpack(kept)))
for _, key in ipairs(kept) do
  if is_whole then redis.call("PERSIST", key) else redis.call("EXPIRE", key, seconds) end
end
return "ok"
