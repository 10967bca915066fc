#!/bin/sh
# Makes the random passwords that compose.yaml needs. Those that exist are kept.
set -eu
cd "$(dirname "$0")"

# The folder keeps other users out. The files must be readable by the containers' own users.
mkdir -p secrets
chmod 700 secrets
cd secrets
umask 022

for name in mqtt-stillmark mqtt-station mqtt-viewer stillmark-token grafana-admin; do
    [ -s "$name" ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' > "$name"
done
if [ ! -s mqtt-users ]; then
    for user in stillmark station viewer; do
        echo "$user:$(cat "mqtt-$user")"
    done > mqtt-users
fi
echo "The passwords are in $PWD"
