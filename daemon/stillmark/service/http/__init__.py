"""The HTTP server: the API, the page, the metrics, and who may use them."""
