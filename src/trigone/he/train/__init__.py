"""Training and scoring a tissue model."""
