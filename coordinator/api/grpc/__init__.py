"""The gRPC API. `binding` answers the calls, and knows nothing of the server that carries them."""
