-- moment.lua: where a run stands, read at one moment, so that a copy of a live run is consistent.
-- Reply: {its header, its latest evidence page, its holds}.
local page, segment = latest_page(), redis.call("LINDEX", segments, -1)
if page == "" and segment then page = cjson.decode(segment)[4] end -- Its `last_page`.
return { redis.call("HGETALL", run), page, redis.call("HVALS", holds) }
