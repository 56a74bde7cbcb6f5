-- prelude.lua: put in front of every script that works on one run.
-- KEYS: all the run's keys, in the order of `RunKeys`.
local run, specs, log, evidence, records, inputs, holds, snapshot, gathered, leases, claims, strikes = unpack(KEYS)
local queues = { agent = KEYS[13], model = KEYS[14], executor = KEYS[15], tools = KEYS[16], registrar = KEYS[17] }
local roles = { agent = "agent", model = "model", executor = "executor", tools = "executor", registrar = "registrar" }
local ended = { finished = true, failed = true, cancelled = true }

-- Run `command` with `head` and then all of `items`. `unpack` fails at 8,000 values, so it goes in parts.
local function in_parts(command, head, items)
  local replies = {}
  for first = 1, #items, 1000 do
    local words = { command, unpack(head) }
    for index = first, math.min(first + 999, #items) do words[#words + 1] = items[index] end
    local reply = redis.call(unpack(words))
    if type(reply) == "table" then
      for index = 1, math.min(1000, #items - first + 1) do replies[first + index - 1] = reply[index] end
    end
  end
  return replies
end

local function index_records(record_keys, place)
  local fields = {}
  for _, key in ipairs(record_keys) do
    fields[#fields + 1] = key
    fields[#fields + 1] = place
  end
  in_parts("HSET", { records }, fields)
end

local function now_ms()
  local time = redis.call("TIME")
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function hint(queue)
  local uid, pool = unpack(redis.call("HMGET", run, "uid", "pool"))
  redis.call("PUBLISH", "hortus:hints:" .. pool .. ":" .. roles[queue], uid .. " " .. queue)
end

local function hint_all()
  for queue in pairs(queues) do hint(queue) end
end

local function latest_page()
  local page = redis.call("XREVRANGE", evidence, "+", "-", "COUNT", 1)[1]
  return page and page[1] or ""
end

-- A small entry on an idle queue is read here for the worker that took from it last, and rides on a hint to
-- that worker alone. This saves it a round trip and an fsync. If the hint is lost, its next take has the entry.
local function hand_over(queue, id, body, request)
  if #body > 16384 or redis.call("XLEN", queues[queue]) > 1 then return false end
  local status, uid, taker = unpack(redis.call("HMGET", run, "status", "uid", "taker:" .. queue))
  if status ~= "running" or not taker or redis.call("HEXISTS", leases, taker) == 0 then return false end
  local header = cjson.encode(redis.call("HGETALL", run))
  local parcel = table.concat({ uid .. " " .. queue, id, request or "", latest_page(), header, body }, "\n")
  if redis.call("PUBLISH", "hortus:parcels:" .. taker, parcel) == 0 then return false end
  redis.pcall("XREADGROUP", "GROUP", roles[queue], taker, "COUNT", 1, "STREAMS", queues[queue], ">")
  if request then redis.call("HSET", claims, request, taker .. " " .. id) end
  return true
end

local function send(queue, body)
  local id = redis.call("XADD", queues[queue], "*", "body", body)
  if not hand_over(queue, id, body) then hint(queue) end
end

-- A driven run has no agents to wake: its driver sends again whatever it is waiting for.
local function wake_agents(wake)
  if redis.call("HEXISTS", run, "driver") == 0 then send("agent", wake) end
end

-- Entries are deleted as they are acknowledged, so an empty queue has nothing in flight either.
-- The registrar's queue is a driver's alone, which watches it itself.
local function is_quiet()
  for queue, key in pairs(queues) do
    if queue ~= "registrar" and redis.call("XLEN", key) > 0 then return false end
  end
  return true
end

local function is_asleep()
  local asleep_at, input_count = unpack(redis.call("HMGET", run, "asleep_at", "inputs"))
  return asleep_at == (input_count or "0")
end

-- A script whose first write frees memory may go on writing to a server that is at `maxmemory`.
local function write_even_if_full()
  redis.call("HDEL", run, "")
end

local function pause(reason)
  if redis.call("HGET", run, "status") ~= "running" then return end
  redis.call("HSET", run, "status", "paused", "pause_reason", reason)
  hint_all()
end

local function drop_work()
  redis.call("DEL", gathered, claims, strikes)
  for queue, key in pairs(queues) do
    redis.call("DEL", key)
    redis.call("HDEL", run, "owner", "taker:" .. queue)
  end
  hint_all()
end

-- A claim is "consumer entry".
local function claimant(claim)
  return string.match(claim, "^%S+")
end

-- The consumer's entries can then be reclaimed at once.
local function revoke(consumer)
  redis.call("HDEL", leases, consumer)
  local held = redis.call("HGETALL", claims)
  for index = 1, #held, 2 do
    if claimant(held[index + 1]) == consumer then redis.call("HDEL", claims, held[index]) end
  end
end

