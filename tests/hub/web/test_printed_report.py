"""Use as a director sees it: the trend, the period before, and the page on paper."""

from edge_daemon.host.clock import SimulatedClock
from edge_daemon.hub.history.quarters import Account, Figures, Part
from tests.rig.broker import free_port
from tests.rig.browser import PHONE, expect, fits
from tests.rig.hub import write_hub_config
from tests.rig.parts import NOON

DAY_S = 86_400


def test_use_shows_its_trend_without_waiting_for_it_and_prints_every_room(
    tmp_path, start_hub, visit
):
    rooms = "room\n" + "\n".join(f"r{number}" for number in range(120))
    config = write_hub_config(tmp_path, free_port(), rooms, time_zone="UTC")
    hub = start_hub(config, SimulatedClock(NOON))
    parts = []
    for days_ago in range(1, 120):
        used_s = 450 if days_ago < 7 else 180
        account = Account.from_stored(900, None, *Figures(900, used_s, presence_s=used_s))
        parts.append(Part("r7", NOON - days_ago * DAY_S, account))
    history = hub.hub.history
    history.write(parts, {room.room: number for number, room in history.rooms().items()})

    page, held = visit(f"{hub.url}#/accuracy", PHONE, color_scheme="dark"), []
    expect(page.get_by_role("heading", name="Accuracy")).to_be_visible()
    page.route("**/api/trend*", lambda route: held.append(route))
    with page.expect_request("**/api/trend*"):
        page.goto(f"{hub.url}#/use?start=12:00&end=12:15")
    expect(page.locator("tbody tr")).to_have_count(100)
    held[0].continue_()
    expect(page.locator(".compared")).to_contain_text("Up 30 points")
    expect(page.locator(".compared li")).to_have_text(["r7 from 20% to 50%"])
    expect(page.locator(".weeks li")).to_have_count(13)
    expect(page.locator(".weeks .partial")).to_have_attribute(
        "title", "Week of 28 Dec 2026: 50%, a part week, 60% heard"
    )
    assert fits(page)

    page.emulate_media(media="print")
    expect(page.get_by_text("25 Dec 2026 to 31 Dec 2026, Mon–Fri, 12:00–12:15")).to_be_visible()
    expect(page.locator(".period")).to_be_hidden()
    expect(page.locator("html")).to_have_css("background-color", "rgb(255, 255, 255)")
    count_rows = "() => (window.printed = document.querySelectorAll('tbody tr').length)"
    page.evaluate(f"addEventListener('beforeprint', {count_rows})")
    page.pdf()
    assert page.evaluate("printed") == 120
    expect(page.locator("tbody tr")).to_have_count(100)

    page.goto(f"{hub.url}#/health")  # as for any other list that has a button for more
    expect(page.locator("tbody tr")).to_have_count(50)
    page.evaluate("window.printed = null")
    page.pdf()
    assert page.evaluate("printed") == 120
