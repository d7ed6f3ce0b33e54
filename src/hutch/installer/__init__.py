"""Verified installs, into the home."""
