-- create.lua: store a new run, not yet running and known by no name. Safe to send twice.
-- ARGV: the packed spec, then the fields and values of its header.  Reply: 1, or 0 if the uid is taken.
if redis.call("EXISTS", run) == 1 then return 0 end
redis.call("HSET", specs, "0", ARGV[1])
redis.call("HSET", run, unpack(ARGV, 2))
return 1
