"""What a broker must let a room's login do, in the form of Mosquitto's `acl_file`."""

from edge_daemon.config.inputs import InputSettings
from edge_daemon.config.mqtt import OutputSettings
from edge_daemon.messages.topics import HOME_ASSISTANT_STATUS, Topics


def acl_lines(topics: Topics, outputs: OutputSettings, inputs: InputSettings) -> list[str]:
    """To follow a `user` line. With the access spelt out, a topic may hold spaces."""
    lines = [f"topic readwrite {topics}/#"]
    if outputs.home_assistant:
        lines += [f"topic write {topics.discovery}", f"topic read {HOME_ASSISTANT_STATUS}"]
    if outputs.sparkplug:
        lines += [f"topic write {topics.sparkplug('+')}", f"topic read {topics.sparkplug('NCMD')}"]
    return lines + [f"topic read {topic}" for topic in inputs.topics]
