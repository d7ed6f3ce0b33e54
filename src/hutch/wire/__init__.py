"""How clients and keepers talk: framing, JSON-RPC, the method table, the version gate, private sockets."""
