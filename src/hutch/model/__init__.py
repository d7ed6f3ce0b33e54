"""The values that every other package shares: records, turns, requests, events and errors."""
