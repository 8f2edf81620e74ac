"""Wire each room's records to where its config sends them."""

from collections import defaultdict
from collections.abc import Callable

from edge_daemon.errors import HushcountError
from edge_daemon.host.footprint import ProcessUsage
from edge_daemon.monitor.log import BoundedFile, to_standard_error
from edge_daemon.monitor.monitor import Exporter, Monitor
from edge_daemon.monitor.recorder import ResourceRecorder, Shared
from edge_daemon.sensor.wiring import Wiring


def start_monitors(
    rooms: list[Wiring], processes: Callable[[], list[ProcessUsage]]
) -> list[Monitor]:
    """Rooms with one interval share a monitor, and rooms with one port an endpoint."""
    shared = Shared(processes, [room.activity for room in rooms])
    exporters: dict[Wiring, list[Exporter]] = {}
    by_interval: dict[float, list[Wiring]] = defaultdict(list)
    by_address: dict[tuple[str, int], list[Wiring]] = defaultdict(list)
    for room in rooms:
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
            ResourceRecorder([room.subject for room in group], shared),
            [exporters[room] for room in group],
            interval_s,
        ).start()
        for interval_s, group in by_interval.items()
    ]
