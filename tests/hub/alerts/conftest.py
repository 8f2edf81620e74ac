import pytest

from tests.rig.parts import need_modules

need_modules("aiosmtpd", "apprise")

from tests.rig.alerts import MailServer, SimulatedSite, Webhook, write_alerts_config  # noqa: E402


@pytest.fixture
def mail():
    yield (server := MailServer())
    server.close()


@pytest.fixture
def webhook():
    yield (server := Webhook())
    server.close()


@pytest.fixture
def second_webhook():
    yield (server := Webhook())
    server.close()


@pytest.fixture
def simulate(tmp_path, webhook):
    """A site whose rooms `oak` and `elm` have been well for a minute."""
    started = []

    def start(*more_urls, **settings):
        config = write_alerts_config(tmp_path, 1883, [webhook.url, *more_urls], **settings)
        started.append(site := SimulatedSite(config))
        site.run("oak", name="Oak room")
        site.run("elm")
        site.wait(1)
        return site

    yield start
    for site in started:
        site.close()
