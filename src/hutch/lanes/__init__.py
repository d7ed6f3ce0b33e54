"""The ways of speaking to an agent, behind one small protocol."""
