-- create.lua: store a new run, not yet running and known by no name. Safe to send twice.
-- ARGV: the packed spec, then the fields and values of its header.
if redis.call("EXISTS", run) == 1 then return end
redis.call("HSET", specs, "0", ARGV[1])
redis.call("HSET", run, unpack(ARGV, 2))
