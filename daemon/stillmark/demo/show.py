"""Runs the demo: the broker, the daemon, the stations and the narrator, until it is told to stop."""

import asyncio
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import aiomqtt

from stillmark.config.connections import HttpSettings
from stillmark.config.settings import Settings
from stillmark.demo import site, stations
from stillmark.demo.broker import LOOPBACK, embedded_broker
from stillmark.demo.narrator import Narrator
from stillmark.errors import OperationError
from stillmark.service.clock import wall_clock
from stillmark.service.daemon import Daemon, running
from stillmark.times import SECOND

DAEMON_ID = "stillmark-demo"


class Demo:
    def __init__(self, port: int, http: HttpSettings, say: Callable[[str], None]) -> None:
        self._port, self._http, self._say = port, http, say
        self._site = site.settings(covariates=False)
        self._compiled = False

    async def run(self) -> None:
        with TemporaryDirectory(prefix="stillmark-demo-") as data, embedded_broker(self._port):
            await self._open_session()
            async with running(lambda: self._settings(Path(data))) as daemon:
                self._welcome(daemon.url)
                story = asyncio.create_task(self._tell(daemon))
                story.add_done_callback(lambda _: daemon.stopping.set())
                await daemon.stopping.wait()
                story.cancel()
                await asyncio.wait([story])
        if not story.cancelled():
            story.result()
        self._say("Stopped. The demo's data is deleted.")
        if not self._compiled:
            os._exit(0)  # the compiler's thread cannot be interrupted, and Python would wait for it

    def _settings(self, data: Path) -> Settings:
        """No file and no variable is read: they may name a real site's broker."""
        mqtt = {"url": f"mqtt://{LOOPBACK}:{self._port}", "protocol": "3.1.1", "client_id": DAEMON_ID}
        daemon = {"data": data, "retention": "4y", "mqtt": mqtt, "http": self._http}
        return Settings.model_validate(self._site | daemon)

    async def _open_session(self) -> None:
        """In the daemon's name, so that the broker keeps what is published while the daemon compiles."""
        async with aiomqtt.Client(LOOPBACK, self._port, identifier=DAEMON_ID, clean_session=False) as client:
            await client.subscribe("sensors/#", qos=1)

    def _welcome(self, url: str) -> None:
        for line in (
            f"Open the live page: {url}/",
            "",
            f"The broker is at mqtt://{LOOPBACK}:{self._port}. To publish a reading of your own:",
            *_ways_to_publish(self._port),
            "",
            "A simulated site now sends its history in a rush, and then reports in real time. Ctrl-C stops it.",
            *(f"  {sensor.channel:18}  {sensor.story}" for sensor in site.SENSORS if sensor.story),
            "",
        ):
            self._say(line)

    async def _tell(self, daemon: Daemon) -> None:
        try:
            async with aiomqtt.Client(LOOPBACK, self._port) as client, asyncio.TaskGroup() as tasks:
                await client.subscribe("stillmark/#")
                tasks.create_task(self._narrate(client))
                await self._until_ready(daemon)
                await self._play(daemon, client, tasks)
        except* aiomqtt.MqttError:
            # Ctrl-C reaches the broker's process too, and it may go first.
            await asyncio.sleep(1)
            raise OperationError("the demo's broker has stopped") from None

    async def _until_ready(self, daemon: Daemon) -> None:
        waiting = "Waiting for the tracker to compile. Only the first run does this; it takes 10 to 30 s."
        slow = asyncio.get_running_loop().call_later(1.5, self._say, waiting)
        while not daemon.health()["connected"]:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        slow.cancel()

    async def _play(self, daemon: Daemon, client: aiomqtt.Client, tasks: asyncio.TaskGroup) -> None:
        start = wall_clock() // SECOND * SECOND

        async def publish(topic: str, payload: bytes) -> None:
            await client.publish(topic, payload, qos=1)

        for sensor in site.PLAIN_SENSORS:
            tasks.create_task(stations.report(sensor, start, publish))
        # The dam's model takes as long again to compile, so it joins a story that is under way.
        self._site = site.settings(covariates=True)
        await daemon.reload()
        self._compiled = True
        for sensor in site.DAM_SENSORS:
            tasks.create_task(stations.report(sensor, start, publish))
        await asyncio.sleep(15)
        await publish("sensors/dam/piezometer", site.LAST_GASP)

    async def _narrate(self, client: aiomqtt.Client) -> None:
        narrator = Narrator(site.SENSORS, self._say)
        async for message in client.messages:
            # Anyone on this machine may publish anything under these topics.
            with suppress(ValueError, LookupError, TypeError):
                narrator.hear(message.topic.value, bytes(message.payload))


def _ways_to_publish(port: int) -> Iterator[str]:
    yield f"  mosquitto_pub -h {LOOPBACK} -p {port} -q 1 -t sensors/my/gauge -m 20.1"
    if not shutil.which("mosquitto_pub"):
        imports = "import logging, paho.mqtt.publish as p; logging.disable()"
        call = f"p.single('sensors/my/gauge', '20.1', 1, hostname='{LOOPBACK}', port={port})"
        yield "or, as that program is not installed here:"
        yield f'  {shlex.quote(sys.executable)} -c "{imports}; {call}"'
