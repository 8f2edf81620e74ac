"""Make room for the files that a service's rooms keep open."""

import resource

from edge_daemon.config.room import Config
from edge_daemon.errors import UsageError

_FOR_THE_SERVICE = 40
# Six reach its ear. The rest are its claims, its connection to the broker, its log, and spares.
_FOR_A_ROOM = 14
_FOR_A_CONNECTION = 2


def files_needed(config: Config) -> int:
    more_connections = 3 * config.outputs.plain + config.outputs.sparkplug
    return _FOR_A_ROOM + _FOR_A_CONNECTION * more_connections


def allow_open_files(configs: list[Config]) -> None:
    """The usual soft limit, 1,024, protects programs that use `select`. The sensor doesn't."""
    needed = _FOR_THE_SERVICE + sum(map(files_needed, configs))
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most < needed:
        raise UsageError(
            f"These rooms need {needed} open files, and the hard limit is {most}. "
            "Raise it with LimitNOFILE in the unit, or with `ulimit -n` as root."
        )
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
