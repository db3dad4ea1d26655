"""The local web application over a study."""
