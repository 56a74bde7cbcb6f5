"""Training policies on the pure engine. Only `learning` needs torch; a checkpoint plays with NumPy alone."""
