"""What Health shows while alerts can't be delivered."""

from contextlib import closing

from edge_daemon.host.clock import SimulatedClock
from tests.rig.broker import free_port
from tests.rig.browser import PHONE, expect, fits
from tests.rig.parts import NOON, need_modules
from tests.rig.waiting import wait_for

need_modules("aiosmtpd", "apprise")

from tests.rig.alerts import SECRET, Webhook, write_alerts_config  # noqa: E402


def test_health_shows_a_failed_delivery_until_one_gets_through(tmp_path, start_hub, visit):
    with closing(Webhook()) as webhook:
        config = write_alerts_config(tmp_path, free_port(), [webhook.url])  # it has no broker
        hub = start_hub(config, clock := SimulatedClock(NOON))
        page = visit(f"{hub.url}#/health", PHONE)
        alerts = page.locator(".found li", has_text="Alerts")
        expect(alerts).to_have_text("Alerts On")

        webhook.status = 503
        wait_for(lambda: clock.sleep(60) or webhook.attempts, 60)
        expect(alerts).to_have_text("Alerts Not getting through")
        expect(page.locator(".own")).to_contain_text("HTTP status 503")
        assert fits(page) and SECRET not in page.content()

        webhook.status = 200
        wait_for(lambda: clock.sleep(60) or webhook.posts, 60)
        expect(alerts).to_have_text("Alerts On")
        expect(page.locator(".own")).to_have_count(0)
