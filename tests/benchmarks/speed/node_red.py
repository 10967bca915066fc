"""Node-RED with a scalar Kalman filter. $NODE_RED names its program, from `npm install node-red@4`."""

import json
import os
import shutil

PROGRAM = os.environ.get("NODE_RED") or shutil.which("node-red")
FILTER = """
const name = msg.topic.slice(8);
const state = context.get(name) || {x: msg.payload.value, p: 1e4};
const gain = (state.p + 1e-3) / (state.p + 1e-3 + 1);
state.x += gain * (msg.payload.value - state.x);
state.p = (1 - gain) * (state.p + 1e-3);
context.set(name, state);
const payload = {time: msg.payload.time, estimate: state.x, sigma: Math.sqrt(state.p)};
return {topic: "stillmark/estimate/" + name, payload};
"""


def command(folder, port):
    broker = {
        "broker": "127.0.0.1",
        "port": port,
        "clientid": "peer",
        "cleansession": False,
        "protocolVersion": 4,
    }
    on_tab = {"z": "tab", "x": 0, "y": 0}
    linked = {"broker": "broker", "qos": "1", **on_tab}
    flows = [
        {"id": "tab", "type": "tab"},
        {"id": "broker", "type": "mqtt-broker", **broker},
        {
            "id": "in",
            "type": "mqtt in",
            "topic": "sensors/#",
            "datatype": "json",
            "wires": [["filter"]],
            **linked,
        },
        {"id": "filter", "type": "function", "func": FILTER, "outputs": 1, "wires": [["out"]], **on_tab},
        {"id": "out", "type": "mqtt out", "retain": "true", **linked},
    ]
    (folder / "flows.json").write_text(json.dumps(flows))
    settings = {
        "httpAdminRoot": False,
        "httpNodeRoot": False,
        "uiHost": "127.0.0.1",
        "telemetry": {"enabled": False},
    }
    (folder / "settings.js").write_text(f"module.exports = {json.dumps(settings)}")
    return [PROGRAM, "--userDir", folder, "--settings", folder / "settings.js", folder / "flows.json"]
