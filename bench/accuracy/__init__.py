"""How right hutch is about the real agents. It runs under tests/rig/isolated, against the scripted model."""
