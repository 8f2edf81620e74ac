from edge_daemon.mqtt.floods import Floods


def drops(floods, topic, count, gap_s, start=0):
    return [at for at in range(count) if floods.begins_with(topic, start + at * gap_s)]


def test_a_busy_radar_and_a_topic_without_a_limit_are_never_dropped():
    floods = Floods(["radar"])
    assert drops(floods, "radar", 1000, 1 / 99) == drops(floods, "button", 1000, 0) == []


def test_a_flood_is_dropped_once_and_tried_again_a_second_after_its_backlog():
    floods = Floods(["radar"])
    assert drops(floods, "radar", 3001, 0.001) == [100]
    assert (floods.take_rested(3.9), floods.next_retry_at) == (set(), 4)
    assert floods.take_rested(4) == {"radar"}
    assert drops(floods, "radar", 200, 0.001, start=4) == [100]
