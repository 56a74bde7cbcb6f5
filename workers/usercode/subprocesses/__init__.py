"""Child processes that run evaluators, so that a crash or a hang costs one call and no worker."""
