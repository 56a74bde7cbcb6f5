"""Studies: sets of episodes that are played and compared. `hortus.study` and `hortus sim` play one.

A training ends with one, and interviews and labels are played as one.
"""
