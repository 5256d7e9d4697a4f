"""Describes the HTTP routes in OpenAPI 3.1, from the types that they read and write."""
