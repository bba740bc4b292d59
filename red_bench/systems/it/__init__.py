"""Interaction-Transformation expressions, and de França's two searches for them."""
