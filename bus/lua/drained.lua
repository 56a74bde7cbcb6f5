-- drained.lua: note that a sealer has found nothing more to seal, unless the run is gone. Safe to send twice.
-- ARGV: the header's `written` as the sealer saw it.
write_even_if_full()
if redis.call("EXISTS", run) == 1 then redis.call("HSET", run, "drained", ARGV[1]) end
