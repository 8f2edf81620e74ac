"""What a broker must let a room's login do, in the form of Mosquitto's `acl_file`."""

import re
from dataclasses import replace

from paho.mqtt.client import topic_matches_sub

from edge_daemon.config.inputs import InputSettings
from edge_daemon.config.mqtt import OutputSettings
from edge_daemon.messages.state import State
from edge_daemon.messages.topics import HOME_ASSISTANT_STATUS, Topics


def acl_lines(topics: Topics, outputs: OutputSettings, inputs: InputSettings) -> list[str]:
    """The lines under a `user` line. Each names its access, which lets a topic hold spaces."""
    lines = [f"topic readwrite {topics}/#"]
    if outputs.home_assistant:
        lines += [f"topic write {topics.discovery}", f"topic read {HOME_ASSISTANT_STATUS}"]
    if outputs.sparkplug:
        lines += [f"topic write {topics.sparkplug('+')}", f"topic read {topics.sparkplug('NCMD')}"]
    return lines + [f"topic read {topic}" for topic in inputs.topics]


def opens_every_room(line: str, topics: Topics) -> bool:
    """Whether this `topic` line reaches the state of each room on these topics' site."""
    rule = re.fullmatch(r"topic\s+(?:(?:read|write|readwrite)\s+)?(.+)", line)
    return rule is not None and topic_matches_sub(rule[1], replace(topics, room="+").of(State))
