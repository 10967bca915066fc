"""Imported once by the fork server, so that each start skips the seconds that imports and kernels take."""

import stillmark.cli.main
import stillmark.service.daemon  # noqa: F401
from stillmark.config.settings import Settings
from stillmark.pipeline.tracking.warmup import warm_up

warm_up(Settings(alarms=[{"name": "any", "match": "#", "warning": 1}]))
