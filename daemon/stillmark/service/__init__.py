"""The asyncio daemon: MQTT, metrics and HTTP."""
