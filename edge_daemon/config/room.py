"""One room's config file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from edge_daemon.config.inputs import InputSettings
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.config.monitor import MonitorSettings
from edge_daemon.config.mqtt import MqttSettings, OutputSettings
from edge_daemon.config.names import check_topic_level
from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.config.reader import Between, InvalidSetting, Verbatim, read_settings
from edge_daemon.config.schedule import QuietHours, Sampling
from edge_daemon.limits import MAX_CAPACITY
from edge_daemon.messages.topics import Topics


@dataclass(frozen=True)
class Config:
    site: Annotated[str, Verbatim]
    room: Annotated[str, Verbatim]
    name: Annotated[str | None, Verbatim] = None
    capacity: Annotated[int | None, Between(1, MAX_CAPACITY)] = None
    model: Path | None = None
    microphone: MicrophoneSettings = MicrophoneSettings()
    sampling: Sampling = Sampling()
    occupancy: OccupancySettings = OccupancySettings()
    quiet_hours: QuietHours | None = None
    inputs: InputSettings = InputSettings()
    mqtt: MqttSettings = MqttSettings()
    outputs: OutputSettings = OutputSettings()
    monitor: MonitorSettings = MonitorSettings()

    def __post_init__(self) -> None:
        check_topic_level("site", self.site)
        check_topic_level("room", self.room)
        if self.outputs.sparkplug and self.site == "STATE":
            raise InvalidSetting("site", "can't be 'STATE', which Sparkplug B reserves")

    @property
    def topics(self) -> Topics:
        return Topics(self.mqtt.topic_prefix, self.site, self.room)


def load_config(path: Path) -> Config:
    return read_settings(path, Config)
