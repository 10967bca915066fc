"""One module for each format of MQTT payload. Each has a `read(incoming)`."""
