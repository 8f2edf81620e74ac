"""Every message is read by pysparkplug's decoder, which is not ours."""

import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_daemon.config.mqtt import MqttSettings, OutputSettings
from edge_daemon.messages.sparkplug import is_set
from edge_daemon.outputs.check import check_broker
from edge_daemon.outputs.output import Report
from edge_daemon.outputs.sparkplug import REBIRTH
from tests.rig.broker import Relay
from tests.rig.parts import NOON, report
from tests.rig.publishing import LAB, logged
from tests.rig.waiting import wait_for

sparkplug = pytest.importorskip("pysparkplug")


def decoded(heard, kind):
    payload_class = {"NBIRTH": sparkplug.NBirth, "NDATA": sparkplug.NData}[kind]
    payloads = map(payload_class.decode, heard.payloads(f"{kind}/lab"))
    return [(p.seq, {m.name: None if m.is_null else m.value for m in p.metrics}) for p in payloads]


def command(name, value):
    metric = sparkplug.Metric(1, name, sparkplug.DataType.BOOLEAN, value=value)
    return sparkplug.NCmd(1, (metric,)).encode(include_dtypes=True)


def test_a_node_is_born_reports_goes_deaf_is_reborn_and_dies(broker, publish):
    heard = broker.subscribe("spBv1.0/hq/#")
    publisher = publish(broker.port, capacity=6, sparkplug=True)
    heard.wait_count("NBIRTH/lab", 1)
    for count in range(1, 258):
        publisher.report(report(3))
        if count % 100 == 0:
            heard.wait_count("NDATA/lab", count)
    publisher.report(Report(NOON, "no_signal"))
    heard.wait_count("NDATA/lab", 258)
    for payload in (
        b"\x12\xff",
        command(REBIRTH, False),
        command("other", True),
        command(REBIRTH, True),
    ):
        heard.client.publish("spBv1.0/hq/NCMD/lab", payload)
    heard.wait_count("NBIRTH/lab", 2)
    publisher.close()
    heard.wait_count("NDEATH/lab", 1)

    nulls, data = (
        dict.fromkeys(report(3).state.values()) | {"ventilate_for": 6},
        decoded(heard, "NDATA"),
    )
    born = {"bdSeq": 0, REBIRTH: False, **nulls}
    assert decoded(heard, "NBIRTH") == [
        (0, born | {"reason": None}),
        (0, born | {"reason": "no_signal"}),
    ]
    assert [seq for seq, _ in data] == [*range(1, 256), 0, 1, 2]
    assert data[0][1] == report(3).state.values() | {"reason": "listening"}
    assert data[-1][1] == nulls | {"reason": "no_signal"}
    assert sparkplug.NDeath.decode(heard.payloads("NDEATH/lab")[0]).bd_seq_metric.value == 0
    ours = {
        (m.topic.split("/")[2], m.qos, m.retain) for m in heard.messages if "NCMD" not in m.topic
    }
    assert ours == {("NBIRTH", 0, False), ("NDATA", 0, False), ("NDEATH", 1, False)}


def test_each_connection_has_the_next_bdseq_in_its_birth_and_its_will(broker, publish):
    heard, relay = broker.subscribe("spBv1.0/hq/#"), Relay(broker.port)
    publish(relay.port, sparkplug=True)
    heard.wait_count("NBIRTH/lab", 1)
    relay.cut()
    heard.wait_count("NBIRTH/lab", 2)
    relay.close()
    relay.cut()
    wait_for(lambda: len(heard.payloads("NDEATH/lab")) == 2)
    deaths = [sparkplug.NDeath.decode(payload) for payload in heard.payloads("NDEATH/lab")]
    assert [birth["bdSeq"] for _, birth in decoded(heard, "NBIRTH")] == [0, 1]
    assert [death.bd_seq_metric.value for death in deaths] == [0, 1]


def test_bdseq_does_not_rise_while_the_broker_is_away(mosquitto, publish, caplog):
    publish(mosquitto.port, sparkplug=True, wait=False)
    wait_for(lambda: logged(caplog, "Can't reach"))
    heard = mosquitto.start().subscribe("spBv1.0/hq/#")
    wait_for(
        lambda: (
            heard.client.publish("spBv1.0/hq/NCMD/lab", command(REBIRTH, True))
            and heard.payloads("NBIRTH/lab")
        )
    )
    assert decoded(heard, "NBIRTH")[0][1]["bdSeq"] == 0


def test_a_stop_during_the_handshake_leaves_the_node_dead(broker, publish):
    heard, relay = broker.subscribe("spBv1.0/hq/#"), Relay(broker.port)
    relay.flowing.clear()
    publisher = publish(relay.port, sparkplug=True, wait=False)
    wait_for(lambda: len(relay.sent) == 2 and all(relay.sent))
    (closing := threading.Thread(target=publisher.close)).start()
    wait_for(lambda: publisher._clients[1]._closing.is_set())
    relay.flowing.set()
    closing.join()
    heard.wait_count("NDEATH/lab", 1)
    assert not heard.payloads("NBIRTH/lab")
    relay.close()


@settings(derandomize=True, max_examples=300, database=None)
@given(st.binary(max_size=40))
def test_stray_bytes_are_not_a_command(payload):
    assert not is_set(payload, REBIRTH)


def test_the_death_that_doctor_sends_matches_no_birth(broker):
    heard = broker.subscribe("spBv1.0/hq/#")
    check_broker(LAB, MqttSettings("127.0.0.1", broker.port), OutputSettings(sparkplug=True), 20)
    (death,) = heard.settle().payloads("NDEATH/lab")
    assert sparkplug.NDeath.decode(death).bd_seq_metric.value not in range(256)
