"""One process for one session. It owns all that must outlive the clients."""
