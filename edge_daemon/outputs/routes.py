"""Every output that the config turns on, and the connections that carry them."""

from edge_daemon.config.mqtt import MqttSettings, OutputSettings
from edge_daemon.host.clock import Clock
from edge_daemon.messages.freshness import DEFAULT_INTERVAL_S
from edge_daemon.messages.status import Status
from edge_daemon.messages.topics import Topics
from edge_daemon.mqtt.client import Route
from edge_daemon.occupancy.inputs import Inputs
from edge_daemon.outputs.home_assistant import HomeAssistant
from edge_daemon.outputs.output import Output
from edge_daemon.outputs.plain import PlainNumbers, PlainOccupied, PlainVentilation
from edge_daemon.outputs.sparkplug import Sparkplug
from edge_daemon.outputs.standard import (
    DiagnosticsOutput,
    HeartbeatOutput,
    InputSubscription,
    StateOutput,
    StatusOutput,
)
from edge_daemon.outputs.summaries import Summaries


def routes(
    topics: Topics,
    mqtt: MqttSettings,
    enabled: OutputSettings,
    about: Status,
    clock: Clock,
    inputs: Inputs | None,
) -> list[Route[Output]]:
    """The main one comes first. Each of the others needs a will of its own."""
    interval_s = about.interval_s or DEFAULT_INTERVAL_S
    main: list[Output] = [
        StatusOutput(topics, about, clock, mqtt.retain),
        HeartbeatOutput(topics, interval_s, clock, always=enabled.plain or enabled.summaries_only),
    ]
    if not enabled.summaries_only:
        main.append(StateOutput(topics))
    if enabled.summaries or enabled.summaries_only:
        main.append(Summaries(topics, interval_s, clock))
    if enabled.home_assistant:
        main.append(HomeAssistant(topics, about))
    if enabled.diagnostics:
        main.append(DiagnosticsOutput(topics))
    if inputs:
        main.append(InputSubscription(inputs))

    others: dict[str, Output] = {}
    if enabled.plain:
        others["plain"] = PlainNumbers(topics, padded=mqtt.uses_tls)
        others["plain occupied"] = PlainOccupied(topics)
        others["plain ventilation"] = PlainVentilation(topics, about.capacity, mqtt)
    if enabled.sparkplug:
        others["sparkplug"] = Sparkplug(topics, interval_s, about.capacity, clock)

    def client_id(role: str = "") -> str:
        if mqtt.client_id:
            return "-".join((mqtt.client_id, *role.split()))
        return topics.identifier(role)

    first = Route(
        client_id(),
        main,
        tick_s=interval_s,
        verified_topic=topics.of(Status),
        may_flood=inputs.settings.topics_but_the_pause if inputs else (),
    )
    return [first, *(Route(client_id(role), [output]) for role, output in others.items())]
