"""What tests on real servers and real processes share."""
