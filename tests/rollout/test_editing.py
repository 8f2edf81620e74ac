import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_daemon.bundled import EXAMPLE_CONFIG
from edge_daemon.config.reader import parse_settings
from edge_daemon.config.room import Config, load_config
from edge_daemon.errors import UsageError
from edge_daemon.rollout.editing import change_config, change_settings
from edge_daemon.rollout.values import settings_in, typed_value

LAYOUTS = [
    EXAMPLE_CONFIG.read_text(),
    "site: hq\nroom: 012",
    "---\r\n  site: hq\r\n  room: '012'\r\n  mqtt:\r\n        host: b   # ours\r\n...\r\n",
    '{"site": "hq", "room": "012", "mqtt": {"host": "b"}, "microphone": {}}\n',
    "site: hq\nroom: 012\nmqtt: ~  # later\noccupancy:\nmicrophone: {device, usb_port: 1-1}\n",
    "site: hq\nroom: 012\nname: >\n  Two\n  lines\n\nmicrophone:\n  channels:\n  - 2 # b\n# c\n",
    "# a\n---\nsite: hq\nroom: a\nmicrophone:\n  channels: [1, # b\n   2]\n  # c\n---\n",
]
names = st.text(st.characters(exclude_categories=["Cs"]), min_size=1, max_size=8).map("x{}".format)
changes = st.fixed_dictionaries(
    {},
    optional={
        "name": st.none()
        | names
        | st.sampled_from(["no", "null", "012", "a: b", "# c", "[d", "e?"]),
        "mqtt.host": st.none() | st.just("broker.example.org"),
        "microphone.device": st.none() | names,
        "microphone.channels": st.none() | st.just([3, 4]),
        "occupancy.min_level_db": st.none() | st.integers(-90, -20),
    },
)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(changes)
@pytest.mark.parametrize("text", LAYOUTS, ids=range(len(LAYOUTS)))
def test_a_change_alters_its_setting_and_no_other_in_any_layout(text, changes):
    changed = change_settings(text, changes)
    expected = {k: v for k, v in (settings_in(text) | changes).items() if v is not None}
    assert settings_in(changed) == expected
    assert parse_settings(changed, EXAMPLE_CONFIG, Config).name == expected.get("name")
    assert set(re.findall(r"(?m)^ *#.*", text)) <= set(re.findall(r"(?m)^ *#.*", changed))


def test_the_example_config_keeps_every_line_that_is_not_changed():
    before = EXAMPLE_CONFIG.read_text()
    after = change_settings(before, {"mqtt.host": "127.0.0.1", "mqtt.topic_prefix": None})
    removed = before.replace("  topic_prefix: hushcount\n", "")
    assert after == removed.replace("host: localhost", "host: 127.0.0.1")


def test_indentation_and_the_spelling_of_values_survive():
    before = (
        "site: no\nroom: 012\nname: '1.10'\nmodel: ~\nmqtt:\n    port: 01883\n    tls: Off\n"
        "    # username: a\n\n# Sensors\ninputs:\n    motion:\n        - topic: a\n    # pause:\n"
    )
    after = change_settings(before, {"mqtt.qos": 0, "occupancy.hold_minutes": 5})
    added = before.replace("Off\n", "Off\n    qos: 0\n")
    assert after == f"{added}occupancy:\n    hold_minutes: 5\n"


def test_a_comment_inside_brackets_is_kept():
    assert "# left" in change_settings("a:\n  b: [1,  # left\n    2]\n", {"a.c": 1})


@pytest.mark.parametrize(
    "typed",
    [
        "name: |-\n  #1 room\n",
        'name: "Room\n  #1"\n',
        'mqtt:\n  password: "a  #b\\x41"\n',
        "microphone:\n  positions_mm: [\n    [0, 0],  # left\n    # spare\n    [40, 0]\n  ]\n",
        "%YAML 1.1\n---\nsite: hq\n",
    ],
)
def test_a_value_with_a_hash_or_of_several_lines_stays_as_typed(typed):
    assert change_settings(typed, {"room": "a"}) == f"{typed}room: a\n"


def test_a_comment_inside_braces_is_kept():
    assert "# ours" in change_settings("a: {b: 1,  # ours\n  c: 2}\n", {"a.b": None})


def test_new_text_is_text_for_other_programs_too():
    changes = {"site": "no", "room": "012", "name": "19:00", "model": "null"}
    assert yaml.safe_load(change_settings("", changes)) == changes


def test_comments_mode_and_links_survive(tmp_path):
    before = "# ours\nsite: hq\nroom: 012  # id\noccupancy:\n  hold_minutes: 5  # short\n# end\n"
    (real := tmp_path / "real").write_text(before)
    real.chmod(0o640)
    (link := tmp_path / "a.yaml").symlink_to(real)
    change_config(link, {"occupancy.hold_minutes": 9, "occupancy.min_level_db": -52.5})
    assert real.read_text() == before.replace("5  # short", "9  # short\n  min_level_db: -52.5")
    assert real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_saved_can_be_changed(tmp_path, encoding):
    (path := tmp_path / "a.yaml").write_bytes("site: hq\r\nroom: é\r\n".encode(encoding))
    change_config(path, {"site": "annex"})
    assert (load_config(path).site, load_config(path).room) == ("annex", "é")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"occupancy.min_level_db": 5}, "from -120 to 0"),
        ({"occupancy.hold": 5}, "hold_minutes"),
        ({"a: b\nc": 5}, "not a setting's name"),
        ({"site.a": 5}, "takes one value"),
    ],
)
def test_a_bad_change_writes_nothing(tmp_path, change, cause):
    (path := tmp_path / "a.yaml").write_text("site: hq\nroom: a\n")
    with pytest.raises(UsageError, match=cause):
        change_config(path, change)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["site: hq\nroom: a\n"]


def test_typed_values_keep_their_spelling():
    typed = ["012", "1.10", "-55", "true", "[[80, 110]]", "[draft", "[&a [*a]]", ""]
    meant = ["012", "1.10", -55, True, [[80, 110]], "[draft", "[&a [*a]]", None]
    assert list(map(typed_value, typed)) == meant
