import dataclasses
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_daemon.bundled import EXAMPLE_CONFIG
from edge_daemon.config.mqtt import MqttSettings
from edge_daemon.config.room import Config, load_config
from edge_daemon.errors import UsageError

BASE = "site: hq\nroom: a\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "room.yaml"

    def load(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(path)

    return load


def test_the_example_shows_the_defaults():
    assert load_config(EXAMPLE_CONFIG) == Config("hq", "meeting-3")


def test_the_example_names_every_setting_and_its_comments_are_valid(load):
    text = EXAMPLE_CONFIG.read_text()
    config = load(re.sub(r"(?m)^( *)# (?= *(?!tls|array)\w+:)", r"\1", text))
    sections = [config, *(v for v in vars(config).values() if dataclasses.is_dataclass(v))]
    assert len(sections) == 9
    assert all(field.name in text for part in sections for field in dataclasses.fields(part))


@pytest.mark.parametrize(
    "text", ["012", "1.10", "no", "null", "12:30", "1e3", "会議室 3", "Salle d'été"]
)
def test_names_and_passwords_stay_as_typed(load, text):
    config = load(f"site: {text}\nroom: {text}\nmqtt:\n  username: {text}\n  password: {text}\n")
    assert {config.site, config.room, config.mqtt.username, config.mqtt.password} == {text}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    assert load("site: hq\r\nroom: Büro\r\n".encode(encoding)) == Config("hq", "Büro")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (BASE + "sampling:\n  intervall_s: 9", "line 4: unknown key.*nearest.*sampling.interval_s"),
        (BASE + "model: ~nosuchuser/x", "line 3: model must be a path; the user"),
        (BASE + "microphone: {channels: 2}", "line 3: microphone.channels takes a list"),
        (BASE + "quiet_hours: {weekdays: [sat, sonntag]}", "line 3.*one of monday, tuesday"),
        (BASE + "quiet_hours: {weekdays: [sun], end: '07:00'}", "line 3.*start is required"),
        (BASE + "host: x", "line 3.*host, indented under mqtt"),
        (BASE + "room: b", "line 3: room is already set on line 2"),
        (
            BASE + "sampling: {window_s: 6}",
            "line 3: sampling.window_s must be a number from 2 to 5",
        ),
        (BASE + "sampling: {window_s: nan}", "from 2 to 5"),
        (BASE + "sampling:\n  window_s: 2,5", "no unit or comma"),
        (BASE + "sampling: {interval_s: 3}", "at least window_s"),
        (BASE + "mqtt: {port: 1.5}", "whole number"),
        (BASE + "mqtt: {host: 'mqtt://x:1883'}", "no scheme or port"),
        (BASE + "mqtt: {tls: maybe}", "true or false"),
        (BASE + "mqtt: {topic_prefix: a/#}", "topic_prefix"),
        (BASE + "mqtt:\n\thost: x", "line 4.*not tabs"),
        (BASE + "mqtt:\n\u00a0\u00a0host: x", "line 4.*no-break space"),
        (BASE + "quiet_hours: {start: '24:45', end: '7:00'}", "24-hour time"),
        (BASE + "quiet_hours: {start: 7pm, end: '7:00'}", "24-hour time"),
        (BASE + "quiet_hours: {start: '1:00', end: '7:00', time_zone: Mars}", "time zone"),
        (BASE + "outputs: {summaries_only: true, plain: true}", "plain publishes live state"),
        (BASE + "---\nsite: b", "second document"),
        (BASE + "name: &a [x]\nmodel: [*a, *a]", "aliases"),
        (BASE + "name: " + "[" * 100_000, "takes one value"),
        (BASE + "#" * 1_000_000, "over 1 MB"),
        ("site: STATE\nroom: a\noutputs: {sparkplug: true}", "Sparkplug"),
        ("site: “hq”\nroom: a", "curly quote"),
        ("site: hq\nroom: Büro".encode("latin-1"), "UTF-8"),
        ("```yaml\n" + BASE + "```", "remove the ```"),
        ("site:\u00a0hq\nroom:\u00a0a", "no-break space"),
        ("site: hq\nroom: a\u00a01", "no-break"),
        ("site: hq", "room is required"),
        ("", "no settings"),
    ],
    ids=lambda value: repr(value[-30:]),
)
def test_a_wrong_file_is_refused_with_its_cause(load, content, message):
    with pytest.raises(UsageError, match=message):
        load(content)


@pytest.mark.parametrize("key", ["site", "room"])
@pytest.mark.parametrize("bad", ["/", "+", "#", r"\t", r"\0", r"\x85", r"\uffff", r"\ud800"])
def test_a_name_that_would_break_a_topic_is_refused_by_name(load, key, bad):
    names = {"site": "a", "room": "a", key: f"a{bad}b"}
    with pytest.raises(UsageError, match=f"{key} .* holds"):
        load("".join(f'{name}: "{value}"\n' for name, value in names.items()))


@pytest.mark.parametrize(
    "line",
    [
        "password: *S3cret",
        "password: !S3cret",
        "password: &S3cret",
        "password: [S3cret",
        "password: 'S3cret",
        "password: a: S3cret",
        'password: "\\S3cret"',
        "pasword: S3cret",
        "password:S3cret",
        "password_file: {S3cret}",
    ],
)
def test_a_password_never_appears_in_an_error(load, line):
    for layout in ("mqtt:\n  username: u\n  {}\n", "mqtt: {{username: u, {}}}"):
        with pytest.raises(UsageError) as refusal:
            load(BASE + layout.format(line))
        assert "3cret" not in str(refusal.value)
    assert "S3cret" not in repr(MqttSettings(username="u", password="S3cret"))


@pytest.mark.parametrize(
    ("host", "tls", "port"),
    [
        ("localhost", None, 1883),
        ("127.0.0.2", None, 1883),
        ("::1", None, 1883),
        ("broker.example.org", None, 8883),
        ("localhost.example.org", None, 8883),
        ("broker.example.org", False, 1883),
        ("localhost", True, 8883),
    ],
)
def test_tls_is_on_unless_loopback_or_turned_off(host, tls, port):
    mqtt = MqttSettings(host, tls=tls)
    assert (mqtt.uses_tls, mqtt.address) == (port == 8883, (host, port))


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.integers(0, 400), st.text(max_size=6))
def test_any_edit_gives_a_config_or_a_message(load, place, inserted):
    text = BASE + "model: a/b\nmqtt: {host: h, port: 1}\nquiet_hours:\n  start: 1:00\n  end: 2:00\n"
    place %= len(text)
    try:
        assert isinstance(load(text[:place] + inserted + text[place:]), Config)
    except UsageError as refusal:
        assert "room.yaml" in str(refusal)


def test_midnight_may_be_written_24_00(tmp_path):
    (path := tmp_path / "room.yaml").write_text(
        BASE + "quiet_hours: {start: '19:00', end: '24:00'}"
    )
    assert f"{load_config(path).quiet_hours.end:%H:%M}" == "00:00"
