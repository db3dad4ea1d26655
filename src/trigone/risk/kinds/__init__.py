"""The kinds of model. Each subclasses `risk.models.kind.Model`."""
