"""The types of fantasy contests. The operations are on `client.contests`."""
