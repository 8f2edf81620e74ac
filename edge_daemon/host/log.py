"""The type of a room's log. On a gateway it is an adapter, which names the room."""

import logging
from typing import Any

Log = logging.Logger | logging.LoggerAdapter[Any]
