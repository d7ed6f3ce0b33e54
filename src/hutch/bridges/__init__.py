"""Faces that speak another program's protocol, and translate it into the client's verbs."""
