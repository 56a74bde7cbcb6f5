"""Reading, reclaiming, renewing, retrying and committing, written once for all roles.

A role is only handlers, from messages to what should be committed. The loop takes its connection, its
clock and its jitter as arguments and moves a step at a time, so that a seed can drive it through faults.
"""
