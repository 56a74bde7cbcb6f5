-- take.lua: hand a worker its next entries from one queue, under a lease. Safe to send twice.
-- ARGV: consumer, pool, lease ms, "1" if expired leases count, "1" if the consumer takes deliveries, a Wake,
-- its schema_version, the bytes of a part, queue, the stage that completes a task ("" on other queues), most
-- entries, how many entries are in hand, their ids with spaces between (or "").
-- Reply: {the run's header, "1" if more is waiting, {id, deaths, body, request, the evidence page of its
-- result, "1" if it has attempts, the latest evidence page, ...}}; or nil, if it needs the ids and was given none.
local consumer, pool, lease_ms = ARGV[1], ARGV[2], tonumber(ARGV[3])
local expiry_counts, takes_deliveries, wake, known_version = ARGV[4] == "1", ARGV[5] == "1", ARGV[6], tonumber(ARGV[7])
local part_bytes, queue, result_stage, most = tonumber(ARGV[8]), ARGV[9], ARGV[10], tonumber(ARGV[11])
local in_hand, ids_in_hand = tonumber(ARGV[12]), ARGV[13]
local stream, group, has_tasks = queues[queue], roles[queue], result_stage ~= ""
local taken, more = {}, false

local function reply()
  return { redis.call("HGETALL", run), more and "1" or "", taken }
end

local status, served_by, version, owner, taker, concurrency, most_unread = unpack(
  redis.call("HMGET", run, "status", "pool", "schema_version", "owner", "taker:" .. queue, "concurrency", "most_unread")
)
if status ~= "running" or served_by ~= pool then return reply() end
if tonumber(version) > known_version then
  pause("schema_too_new")
  return reply()
end

local now, known_alive = now_ms(), { [consumer] = true }
local function is_alive(other)
  if known_alive[other] == nil then
    local expiry = redis.call("HGET", leases, other)
    known_alive[other] = expiry and (not expiry_counts or tonumber(expiry) > now) or false
  end
  return known_alive[other]
end

-- One executor at a time holds the world. That only saves work: the commit is what makes it safe.
if queue == world_queue and owner and owner ~= consumer and is_alive(owner) then return reply() end

-- The next part of a wide tick is observed only when the model workers have begun to take the last one.
if queue == wake_queue and most_unread then
  local turns = redis.pcall("XPENDING", queues[turn_queue], roles[turn_queue])
  local begun = type(turns) == "table" and turns[1] or 0
  if redis.call("XLEN", queues[turn_queue]) - begun >= tonumber(most_unread) then return reply() end
end

local pending = redis.pcall("XPENDING", stream, group)
if type(pending) ~= "table" or pending.err or not pending[1] then -- `resume` made it, so it was deleted.
  write_even_if_full()
  redis.call("XGROUP", "CREATE", stream, group, "0", "MKSTREAM")
  wake_agents(wake) -- In free mode the other agents may never let the run fall quiet.
  pending = { 0 }
end

local function field(entry, name)
  for index = 1, #entry[2], 2 do
    if entry[2][index] == name then return entry[2][index + 1] end
  end
  return ""
end

local entries, deaths, bytes, largest = {}, {}, 0, 1
local function add(entry)
  local size = #field(entry, "body")
  entries[#entries + 1], bytes, largest = entry, bytes + size, math.max(largest, size)
end

local is_in_hand = {}
for id in string.gmatch(ids_in_hand, "%S+") do is_in_hand[id] = true end

-- Returns how many of the holder's entries it got through before the part was full.
local function recover(holder, count, extra_deaths)
  for index, held in ipairs(redis.call("XPENDING", stream, group, "-", "+", count, holder)) do
    if bytes >= part_bytes then return index - 1 end
    if holder ~= consumer or not is_in_hand[held[1]] then
      local entry = redis.call("XRANGE", stream, held[1], held[1])[1]
      if not entry then
        redis.call("XACK", stream, group, held[1])
      else
        if holder ~= consumer then redis.call("XCLAIM", stream, group, consumer, 0, held[1]) end
        add(entry)
        deaths[held[1]] = held[4] - 1 + extra_deaths
      end
    end
  end
  return count
end

for _, holding in ipairs(pending[1] > 0 and pending[4] or {}) do
  local holder, count = holding[1], tonumber(holding[2])
  if holder == consumer then
    if count > in_hand then -- A reply was lost, or a commit refused.
      if in_hand > 0 and ids_in_hand == "" then return nil end
      if recover(holder, count, 0) < count then more = true end
    end
  elseif not is_alive(holder) then
    write_even_if_full()
    redis.call("HDEL", leases, holder)
    local share = has_tasks and math.min(count, most) or count
    if share > 0 then share = recover(holder, share, 1) end
    if share == count then redis.call("XGROUP", "DELCONSUMER", stream, group, holder) else more = true end
    if has_tasks then most = most - share end
  end
end

local waiting = redis.call("XLEN", stream) - pending[1]
if queue == "model" and concurrency and concurrency ~= "" then
  waiting = math.min(waiting, concurrency - pending[1])
end
-- An entry's size shows only when it is read, so a few are read at a time: as many as should fit.
while math.min(most, waiting) > 0 and bytes < part_bytes do
  local count = math.min(most, waiting, #entries + 1, 16, math.ceil((part_bytes - bytes) / largest))
  local read = redis.call("XREADGROUP", "GROUP", group, consumer, "COUNT", count, "STREAMS", stream, ">")
  for _, entry in ipairs(read and read[1] and read[1][2] or {}) do add(entry) end
  most, waiting = most - count, waiting - count
end
more = more or waiting > 0

if #entries > 0 then
  write_even_if_full()
  redis.call("HSET", leases, consumer, string.format("%d", now + lease_ms))
  if queue == world_queue and owner ~= consumer then redis.call("HSET", run, "owner", consumer) end
  local next_taker = takes_deliveries and consumer or ""
  if taker ~= next_taker then redis.call("HSET", run, "taker:" .. queue, next_taker) end
  if queue == turn_queue and most_unread and redis.call("XLEN", queues[wake_queue]) > 0 then notify(wake_queue) end
end

local requests, lookups, held, found, new_claims, copies = {}, {}, {}, {}, {}, {}
if has_tasks then
  for index, entry in ipairs(entries) do
    requests[index] = field(entry, "request")
    lookups[2 * index - 1] = result_stage .. ":" .. requests[index]
    lookups[2 * index] = queue .. ".1:" .. requests[index]
  end
  held, found = in_parts("HMGET", { claims }, requests), in_parts("HMGET", { records }, lookups)
end

local claimed, basis = {}, #entries > 0 and latest_page()
for index, entry in ipairs(entries) do
  local id, request = entry[1], requests[index] or ""
  local claim, rival = consumer .. " " .. id, claimed[request] or held[index]
  -- The claim: while a live worker is working on a task, a second copy of it buys nothing.
  if request ~= "" and rival and rival ~= claim and is_alive(claimant(rival)) then
    copies[#copies + 1] = id
  else
    if request ~= "" then
      claimed[request] = claim
      new_claims[#new_claims + 1] = request
      new_claims[#new_claims + 1] = claim
    end
    local attempted = found[2 * index] and "1" or ""
    for _, value in ipairs({ id, deaths[id] or 0, field(entry, "body"), request, found[2 * index - 1] or "", attempted, basis }) do
      taken[#taken + 1] = value
    end
  end
end
in_parts("HSET", { claims }, new_claims)
local has_timers = redis.call("EXISTS", timers) == 1
if has_timers and queue == turn_queue then in_parts("ZREM", { timers }, requests) end -- Each sets its own again.
in_parts("XACK", { stream, group }, copies)
in_parts("XDEL", { stream }, copies)
more = more or #copies > 0 -- The duplicates filled a part of this batch, so other entries may be waiting.

if has_timers and queue == wake_queue then
  local due = redis.call("ZRANGEBYSCORE", timers, "-inf", string.format("%d", now))
  in_parts("ZREM", { timers }, due)
  continue_turns(due)
end

-- A running run with no work and no timer anywhere is waiting for a person, or has lost its queues.
if queue == wake_queue and not has_timers and #entries == 0 and is_quiet() and not is_asleep() then
  for _, claim in ipairs(redis.call("HVALS", claims)) do
    if is_alive(claimant(claim)) then return reply() end
  end
  write_even_if_full()
  local hold = redis.call("HVALS", holds)[1]
  if hold then pause(cjson.decode(hold).kind) else wake_agents(wake) end
end
return reply()
