"""The file of URLs, what each service is sent, and `hub --test-alert`."""

import json

import pytest
import requests

from edge_daemon.cli.main import main
from edge_daemon.errors import UsageError
from edge_daemon.hub.alerts.destinations import Destination, read_destinations
from edge_daemon.hub.alerts.incidents import Change, Problem
from edge_daemon.hub.alerts.wording import word
from tests.rig.alerts import SECRET, write_alerts_config
from tests.rig.hub import write_hub_config
from tests.rig.sensor import hushcount

URLS = f"json://127.0.0.1/{SECRET}", "slack://T000/B000/XXXX/#facilities"
NAME = 'Café <!channel> <at>all</at> <b>x</b> [go](http://example.org) "q" \\n &amp;'
ALERT = word("hq", [Change(Problem("oak", "silent", NAME, "It is silent. Check it."), False)])


def digests(tmp_path, content):
    (path := tmp_path / "urls").write_bytes(content)
    return [destination.digest for destination in read_destinations(path)]


@pytest.mark.parametrize(
    ("layout", "encoding"),
    [
        ("{0}\r\n{1}\r\n", "utf-8-sig"),
        ("{0}\r\n{1}\r\n", "utf-16"),
        ("{0}\r{1}", "utf-8"),
        ("# Für das Büro\n\n  {0}\t\n\u00a0{1}  # the team\n#{0}/old\n", "utf-8"),
        ("\"{0}\"\n“{1}”\n'{0}'\n", "utf-8"),
    ],
)
def test_the_file_is_read_as_people_save_it(tmp_path, layout, encoding):
    clean = [Destination(url, 1).digest for url in URLS]
    assert digests(tmp_path, layout.format(*URLS).encode(encoding)) == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"\nhttps://example.org/{SECRET}", "line 2: .*jsons://"),
        (f"nonsense://{SECRET}", "line 1"),
        (f"slack://{SECRET}", "line 1"),
        (f"json://[{SECRET}", "line 1"),
        (SECRET, "line 1"),
        (" ".join(URLS), "line 1: .*each URL a line"),
        (",".join(URLS), "line 1: .*each URL a line"),
        (f"{URLS[0]}\u200b", "line 1"),
        ("# nothing yet\n", "has no URL"),
        (f"{URLS[0]}/\udce9", "not UTF-8"),
        ("#" * 70_000, "over 64 kB"),
        ("\n".join(f"{URLS[0]}/{number}" for number in range(33)), "over 32 URLs"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_refused_with_the_cause_and_none_of_its_text(tmp_path, content, cause):
    with pytest.raises(UsageError, match=cause) as refusal:
        digests(tmp_path, content.encode(errors="surrogateescape"))
    assert SECRET not in str(refusal.value)


def test_a_hub_with_a_bad_url_stops_with_one_line_and_nothing_from_apprise(tmp_path):
    config = write_alerts_config(tmp_path, 1883, [f"slack://{SECRET}"])
    result = hushcount("hub", "--config", config)
    (complaint,) = result.stderr.splitlines()
    assert result.returncode == 2 and "line 1" in complaint and SECRET not in complaint


def test_a_name_stays_text_in_email_and_json(mail, webhook):
    for url in (mail.url, f"{mail.url}&format=html", webhook.url):
        assert Destination(url, 1).send(ALERT) is None
    plain, html = mail.mails
    assert plain.get_content_type() == "text/plain" and NAME in plain.get_content()
    assert "&lt;b&gt;x" in html.get_body(["html"]).get_content()
    assert webhook.posts[0]["message"].startswith(NAME)


@pytest.fixture
def posted(monkeypatch):
    """Slack and Teams can't run on loopback, so their requests are caught before they leave."""
    bodies = []

    def send(adapter, request, **_):
        bodies.append(json.loads(request.body))
        response = requests.Response()
        response.status_code, response._content = 200, b"ok"
        return response

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send)
    return bodies


def test_a_name_stays_text_in_slack(posted):
    assert Destination(URLS[1], 1).send(ALERT) is None
    text = posted[0]["attachments"][0]["text"]
    assert "&lt;!channel&gt;" in text and "<" not in text and posted[0]["mrkdwn"] is False


def test_a_name_stays_text_in_teams(posted):
    assert Destination("workflows://127.0.0.1:443/workflow/signature", 1).send(ALERT) is None
    card = posted[0]["attachments"][0]["content"]
    title, body = (block["text"] for block in card["body"])
    assert "Café" not in title and r"\[go\]\(http" in body and "entities" not in card["msteams"]


def test_a_test_alert_goes_to_every_url_and_names_the_line_that_fails(
    tmp_path, mail, webhook, second_webhook, capsys
):
    config = write_alerts_config(tmp_path, 1883, [webhook.url, mail.url, second_webhook.url])
    command = ["hub", "--config", str(config), "--test-alert"]
    assert main(command) == 0
    webhook.status = 404
    assert main(command) == 1
    assert (len(webhook.posts), len(mail.mails), len(second_webhook.posts)) == (1, 2, 2)
    out, errors = capsys.readouterr()
    assert "line 1 of alerts.urls_file (JSON)" in errors and "status 404" in errors
    assert SECRET not in out + errors


def test_a_test_alert_needs_the_setting(tmp_path, capsys):
    assert main(["hub", "--config", str(write_hub_config(tmp_path, 1883)), "--test-alert"]) == 2
    assert "Set alerts.urls_file" in capsys.readouterr().err
