"""What hutch knows about agents: their cards, and how evidence becomes a state. Plain text in, values out."""
