"""The HTTP API. API Gateway and `skymarshal console` both hand it the same events."""
