"""What processes say to each other, and what users implement or fill in. Nothing here does I/O."""
