"""Supervised process trees, and the environments that they start with."""
