-- moment.lua: where a run stands, read at one moment, so that a copy of a live run is consistent.
-- Reply: {its header, its latest evidence page, its holds}.
return { redis.call("HGETALL", run), latest_page(), redis.call("HVALS", holds) }
