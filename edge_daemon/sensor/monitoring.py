"""Wire each room's records to where its config sends them."""

from collections import defaultdict
from collections.abc import Callable

from edge_daemon.errors import HushcountError
from edge_daemon.host.footprint import ProcessUsage
from edge_daemon.monitor.log import BoundedFile, to_standard_error
from edge_daemon.monitor.monitor import Exporter, Monitor
from edge_daemon.monitor.recorder import Recorder, Shared
from edge_daemon.sensor.room import Room


def start_monitors(rooms: list[Room], processes: Callable[[], list[ProcessUsage]]) -> list[Monitor]:
    """Rooms with one interval share a monitor, and rooms with one port an endpoint."""
    shared = Shared(processes, [room.activity for room in rooms])
    exporters: dict[Room, list[Exporter]] = {}
    by_interval, by_address = (
        defaultdict[float, list[Room]](list),
        defaultdict[tuple[str, int], list[Room]](list),
    )
    # The log file and the port may be a live sensor's.
    for room in (room for room in rooms if not room.is_a_guest):
        settings = room.config.monitor
        to_file = settings.log_file and BoundedFile(settings.log_file, settings.log_max_mb)
        exporters[room] = [to_file or to_standard_error, room.publisher.diagnostics]
        by_interval[settings.interval_s].append(room)
        if settings.prometheus_port:
            by_address[settings.prometheus_host, settings.prometheus_port].append(room)
    for address, served in by_address.items():
        from edge_daemon.monitor.prometheus import Prometheus

        try:
            endpoint = Prometheus(*address, [room.subject for room in served])
        except HushcountError as error:
            served[0].log.warning("%s Counting goes on.", error)
        else:
            for room in served:
                exporters[room].append(endpoint)
    return [
        Monitor(
            Recorder([room.subject for room in group], shared),
            [exporters[room] for room in group],
            interval_s,
        ).start()
        for interval_s, group in by_interval.items()
    ]
