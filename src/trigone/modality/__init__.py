"""What a kind of image must implement, the registry of them, and what they share."""
