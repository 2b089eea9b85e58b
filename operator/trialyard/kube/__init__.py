"""The API client, watches, log streams and the Lease."""
