"""The gRPC and HTTP servers in front of a coordinator."""
