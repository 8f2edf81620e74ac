import logging

import pytest

from edge_daemon.host.clock import SimulatedClock
from tests.rig.parts import NOON, need_modules

need_modules("icalendar", "msal", "radicale", "recurring_ical_events", "trustme")

from tests.rig.calendars.service import TITLE  # noqa: E402
from tests.rig.calendars.site import CalendarSite  # noqa: E402
from tests.rig.calendars.stand_ins import CalendarStandIns  # noqa: E402


@pytest.fixture(autouse=True)
def stand_ins(tmp_path, monkeypatch):
    """Every test has their proxy, so none can reach a real host."""
    stand_ins = CalendarStandIns(tmp_path, SimulatedClock(NOON))
    for name, value in stand_ins.environment.items():
        monkeypatch.setenv(name, value)
    yield stand_ins
    stand_ins.stop()


@pytest.fixture
def open_site(tmp_path, stand_ins, caplog, capfd):
    """Afterwards, it checks that nothing private was logged, printed or handed over."""
    caplog.set_level(logging.DEBUG)
    sites = []

    def open_site(cells, calendars=None, **options):
        sites.append(CalendarSite(tmp_path, stand_ins.clock, cells, calendars, **options))
        return sites[-1]

    yield open_site
    logged = [caplog.handler.format(record) for record in caplog.get_records("call")]
    said = f"{logged} {capfd.readouterr()} {[(site.faults, site.bookings) for site in sites]}"
    for private in (TITLE, "people.example.org", "oak@", "oak%40", "hunter2", "s3cr"):
        assert private not in said
