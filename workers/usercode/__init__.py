"""Loading users' code, and guarding against code that hangs or crashes."""
