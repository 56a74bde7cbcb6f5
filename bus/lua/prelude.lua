-- prelude.lua: put in front of every script that works on one run.
-- KEYS: all the run's keys. `_shared_tables` in scripts.py gives each a local of its name in `RunKeys`, and
-- defines `queues`, `roles`, `wake_queue`, `turn_queue`, `world_queue`, `status_after` and `ended`.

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

local function notify(queue, topic)
  local uid, pool = unpack(redis.call("HMGET", run, "uid", "pool"))
  redis.call("PUBLISH", "hortus:hints:" .. pool .. ":" .. roles[queue], uid .. " " .. (topic or queue))
end

local function notify_all()
  for queue in pairs(queues) do notify(queue) end
end

local function entry_of(stream, id)
  return redis.call("XRANGE", stream, id, id)[1]
end

local function latest_page()
  local page = redis.call("XREVRANGE", evidence, "+", "-", "COUNT", 1)[1]
  return page and page[1] or ""
end

-- When a queue is idle, a small entry is read here for the worker that took from it last, and is sent to that
-- worker inside the notification. That saves a round trip and an fsync. If it is lost, the next take finds it.
local function hand_over(queue, id, body, request)
  if #body > 16384 or redis.call("XLEN", queues[queue]) > 1 then return false end
  local status, uid, taker = unpack(redis.call("HMGET", run, "status", "uid", "taker:" .. queue))
  if status ~= "running" or not taker or redis.call("HEXISTS", leases, taker) == 0 then return false end
  local header = cjson.encode(redis.call("HGETALL", run))
  local delivery = table.concat({ uid .. " " .. queue, id, request or "", latest_page(), header, body }, "\n")
  if redis.call("PUBLISH", "hortus:parcels:" .. taker, delivery) == 0 then return false end
  redis.pcall("XREADGROUP", "GROUP", roles[queue], taker, "COUNT", 1, "STREAMS", queues[queue], ">")
  if request then redis.call("HSET", claims, request, taker .. " " .. id) end
  return true
end

local function send(queue, body)
  local id = redis.call("XADD", queues[queue], "*", "body", body)
  if not hand_over(queue, id, body) then notify(queue) end
end

-- A driven run has no agents to wake: its driver sends again whatever it is waiting for.
local function wake_agents(wake)
  if redis.call("HEXISTS", run, "driver") == 0 then send(wake_queue, wake) end
end

-- The message is a `Continue`, from contracts/records.py.
local function continue_turns(requests)
  if #requests > 0 then send(wake_queue, cjson.encode({ stage = "continue", turns = requests })) end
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

-- Nobody will look for these calls' results again, so each is in doubt until its result comes.
local function hold_open_intents()
  local open = redis.call("HGETALL", intents)
  for index = 1, #open, 2 do
    local has_result = redis.call("HEXISTS", records, "tool:" .. open[index]) == 1 -- From a worker of 0.1.0.
    if not has_result then redis.call("HSETNX", holds, open[index], open[index + 1]) end
  end
  redis.call("DEL", intents)
end

-- Makes one of the changes in contracts/status.py. Returns the new status, or nil if the change is not allowed.
local function change_status(change, pause_reason)
  local status = status_after[change .. " " .. (redis.call("HGET", run, "status") or "")]
  if status then redis.call("HSET", run, "status", status, "pause_reason", pause_reason or "") end
  if ended[status] then hold_open_intents() end
  return status
end

local function pause(reason)
  if change_status("paused", reason) then notify_all() end
end

local function drop_work()
  redis.call("DEL", gathered, claims, strikes, timers)
  for queue, key in pairs(queues) do
    redis.call("DEL", key)
    redis.call("HDEL", run, "owner", "taker:" .. queue)
  end
  notify_all()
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

