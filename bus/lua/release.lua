-- release.lua: end the lease of a worker that is leaving, or is known to be dead. Safe to send twice.
-- ARGV: consumer.
local consumer = ARGV[1]

if redis.call("HEXISTS", leases, consumer) == 0 then return end
revoke(consumer)
if redis.call("HGET", run, "status") == "running" then notify_all() end
