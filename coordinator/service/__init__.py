"""The operations of `Coordinator`, put together from the layers below."""
