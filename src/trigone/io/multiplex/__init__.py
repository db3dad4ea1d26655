"""Images of many channels, read block by block."""
