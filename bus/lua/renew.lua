-- renew.lua: keep a live worker's entries from being reclaimed. Safe to send twice.
-- ARGV: consumer, lease ms.  A lease that was revoked stays so: its entries are another's now.
local consumer, lease_ms = ARGV[1], tonumber(ARGV[2])

if redis.call("HEXISTS", leases, consumer) == 0 then return end
write_even_if_full()
redis.call("HSET", leases, consumer, string.format("%d", now_ms() + lease_ms))
