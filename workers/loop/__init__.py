"""The worker loop, written once for all roles: reading, retrying, renewing leases and committing.

A role supplies only handlers, which turn messages into a `Commit`. The loop is given its connection, its clock
and its jitter, and moves one step at a time, so that the fault simulation can drive it from a seed.
"""
