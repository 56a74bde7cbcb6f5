-- commit.lua: make a batch of work take effect, whole or not at all. Safe to send twice.
-- ARGV: the plan as JSON (`CommitPlan` in commit_plan.py), then the opaque blobs that it calls for, in its order.
-- Reply: {"ok"}, or after steps {"ok", {the header, the latest evidence page, each turn's claim}}; or, with
-- nothing written, {"gone"}, {"moved"}, {"diverged", positions that are not on the log}, {"forgotten", bases that
-- are not in the evidence}, {"repeat", {record key, evidence page, ...}} or {"sealed"}.
-- Redis does not undo half a script, so every check comes before the first write.
local plan = cjson.decode(ARGV[1])
local blobs_used = 1
local function next_blob()
  blobs_used = blobs_used + 1
  return ARGV[blobs_used]
end

local status, length, digest, input_count, sealed, sealed_below =
  unpack(redis.call("HMGET", run, "status", "length", "digest", "inputs", "sealed", "sealed_below"))
if not status or (ended[status] and plan.append) then return { "gone" } end

local function is_head(position)
  return position[1] == length and position[2] == digest
end

local function is_on_log(position)
  if position[1] == "0" or is_head(position) then return true end
  local entry = entry_of(log, position[1] .. "-0")
  return entry ~= nil and entry[2][2] == position[2]
end

-- The position check.
if plan.append then
  local log_is_lost = length ~= "0" and not sealed and redis.call("EXISTS", log) == 0
  if log_is_lost or not is_head(plan.append.start) then return { "moved" } end
  if plan.append.inputs and plan.append.inputs ~= (input_count or "0") then return { "moved" } end
end

-- A rollback can forget the records and inputs that an entry stood on, and leave the log as it was.
local forgotten = {}
for _, basis in ipairs(plan.bases) do
  if not entry_of(evidence, basis) then forgotten[#forgotten + 1] = basis end
end

-- Only the writer can look in the segments. It must do so for work that may reach back into them.
local reaches_back = #forgotten > 0
for _, position in ipairs(sealed and plan.positions or {}) do
  reaches_back = reaches_back or tonumber(position[1]) < tonumber(sealed_below)
end
if (plan.sealed or (sealed and reaches_back)) and plan.sealed ~= sealed then return { "sealed" } end
if #forgotten > 0 then return { "forgotten", forgotten } end

local off_the_log = {}
for _, position in ipairs(plan.positions) do
  if not is_on_log(position) then off_the_log[#off_the_log + 1] = position end
end
if #off_the_log > 0 then return { "diverged", off_the_log } end

-- The dedupe.
local repeats = {}
for _, page in ipairs(plan.pages) do
  for index, first in ipairs(in_parts("HMGET", { records }, page)) do
    if first then
      repeats[#repeats + 1] = page[index]
      repeats[#repeats + 1] = first
    end
  end
end
if #repeats > 0 then return { "repeat", repeats } end

if plan.overflow then write_even_if_full() end
redis.call("HINCRBY", run, "commits", 1) -- It allocates, so a full server refuses the script here, whole.
if plan.written then redis.call("HINCRBY", run, "written", plan.written) end

for _, page in ipairs(plan.pages) do
  index_records(page, redis.call("XADD", evidence, "*", "records", next_blob()))
end

if plan.append then
  for _, position in ipairs(plan.append.ends) do
    redis.call("XADD", log, position[1] .. "-0", "digest", position[2], "events", next_blob())
  end
  if #plan.append.ends > 0 then redis.call("DEL", gathered) end
  if plan.append.snapshot then -- Only a cache, so it does not matter if this fails.
    local last = plan.append.ends[#plan.append.ends] or plan.append.start
    redis.pcall("XADD", snapshot, last[1] .. "-0", "snapshot", next_blob())
  end
end

for _, key in ipairs(plan.texts) do redis.call("HSETNX", records, key, next_blob()) end
if plan.spent then
  redis.call("HINCRBY", run, "tokens", plan.spent[1])
  redis.call("HINCRBYFLOAT", run, "cost_usd", plan.spent[2])
end

in_parts("HDEL", { holds }, plan.released)
in_parts("HDEL", { intents }, plan.released)
for _, hold in ipairs(plan.holds) do
  local subject, moot_records, blob = hold[1], hold[2], next_blob()
  local is_moot = ended[status] -- A result or a person's answer may have come since its writer looked.
  is_moot = is_moot or (status == "paused" and plan.pause_reason == "budget") -- A resume will find it again.
  for _, key in ipairs(moot_records) do is_moot = is_moot or redis.call("HEXISTS", records, key) == 1 end
  if not is_moot then redis.call("HSETNX", holds, subject, blob) end
end
if plan.started_at then redis.call("HSETNX", run, "started_at", plan.started_at) end
if ended[status] then return { "ok" } end -- Late work is kept as evidence, and leads to nothing.

for _, intent in ipairs(plan.intents) do redis.call("HSET", intents, intent[1], intent[2]) end
in_parts("HSET", { run }, plan.fields)
if #plan.entries > 0 then
  in_parts("XACK", { queues[plan.queue], roles[plan.queue] }, plan.entries)
  in_parts("XDEL", { queues[plan.queue] }, plan.entries)
  in_parts("HDEL", { claims }, plan.claims)
end
if plan.ends_as then
  change_status(plan.ends_as)
  drop_work()
  return { "ok" }
end

if plan.pause_reason then pause(plan.pause_reason) end
for _, queue in ipairs(plan.batches) do send(queue, next_blob()) end
for _, tasks in ipairs(plan.tasks) do
  local queue, requests, id, body = tasks[1], tasks[2]
  for _, request in ipairs(requests) do
    body = next_blob()
    id = redis.call("XADD", queues[queue], "*", "body", body, "request", request)
  end
  -- Only a new task may skip take.lua, which checks whether a task already has a result or a claim.
  if plan.has_repeats or not hand_over(queue, id, body, requests[1]) then notify(queue) end
end

-- A lockstep tick's calls wait here, and reach the executor as one entry when the roster is whole.
for _, gather in ipairs(plan.gathers) do
  local calls = {}
  for _, request in ipairs(gather.requests) do
    calls[#calls + 1] = request
    calls[#calls + 1] = next_blob()
  end
  if is_head(gather.position) then
    in_parts("HSET", { gathered }, calls)
    if redis.call("HLEN", gathered) >= gather.roster then
      send(world_queue, table.concat(redis.call("HVALS", gathered), "\n"))
      redis.call("DEL", gathered)
    end
  end
end

-- A turn that a worker has looks for its tools' results itself. A parked one is sent on when one is there.
local ready = {}
for _, await in ipairs(plan.awaits) do
  local request, has_result = await[1], false
  for _, key in ipairs(await[2]) do has_result = has_result or redis.call("HEXISTS", records, key) == 1 end
  if has_result and redis.call("HEXISTS", claims, request) == 0 then ready[#ready + 1] = request end
end
continue_turns(ready)
if plan.has_step_news then notify(turn_queue, "steps") end
for _, timer in ipairs(plan.timers) do
  redis.call("ZADD", timers, string.format("%d", now_ms() + timer[2]), timer[1])
end

if #plan.turns == 0 then
  if redis.call("EXISTS", holds) == 1 then notify(wake_queue) end -- take.lua pauses a run with only holds left.
  return { "ok" }
end

local turn_claims = {}
for index, turn in ipairs(plan.turns) do
  local claim, has_seen_deaths = redis.call("HGET", claims, turn[1]), turn[2]
  turn_claims[index] = claim or ""
  if claim and has_seen_deaths then -- It has got further, so it is not what killed its earlier workers.
    local entry = string.match(claim, "%S+$")
    redis.pcall("XCLAIM", queues[turn_queue], roles[turn_queue], claimant(claim), 0, entry, "RETRYCOUNT", 1, "JUSTID")
  end
end
return { "ok", { redis.call("HGETALL", run), latest_page(), turn_claims } }
