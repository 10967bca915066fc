#!/bin/sh
# The broker's container starts here, as root. Mosquitto then drops to its own user.
set -eu
install -m 600 /run/secrets/mqtt-users /etc/mosquitto/passwords
install -m 600 /mosquitto/config/acl /etc/mosquitto/acl
mosquitto_passwd -U /etc/mosquitto/passwords
chown mosquitto:mosquitto /etc/mosquitto/passwords /etc/mosquitto/acl /var/lib/mosquitto
exec mosquitto -c /mosquitto/config/mosquitto.conf
