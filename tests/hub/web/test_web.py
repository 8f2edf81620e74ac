import base64
import csv
import http.client
import io
import json
import ssl
import subprocess
from urllib.parse import urlencode, urlsplit

import pytest

from edge_daemon.config.hub import load_hub_config
from edge_daemon.errors import UsageError
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.hub.export import as_csv
from edge_daemon.hub.web.login import Logins, read_users, set_password
from tests.rig.broker import free_port
from tests.rig.hub import write_hub_config
from tests.rig.parts import NOON, ROOT, need_programs
from tests.rig.sensor import hushcount

PASSWORD = "correct hörse"


def ask(hub, path, form=None, tls=None, **headers):
    port = urlsplit(hub.url).port
    if tls:
        connection = http.client.HTTPSConnection("127.0.0.1", port, context=tls)
    else:
        connection = http.client.HTTPConnection("127.0.0.1", port)
    if form:
        headers["Content-Type"] = "application/x-www-form-urlencoded"
    connection.request("POST" if form else "GET", path, form and urlencode(form), headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


@pytest.fixture
def clock():
    return SimulatedClock(NOON)


@pytest.fixture
def guarded(tmp_path, start_hub, clock):
    set_password(tmp_path / "users", "ada", PASSWORD)
    config = write_hub_config(tmp_path, free_port(), "room\nlab", web={"users_file": "users"})
    return start_hub(config, clock)


def test_the_example_config_listens_on_loopback_without_bacnet():
    config = load_hub_config(ROOT / "config/hub.yaml")
    assert (config.web.host, config.bacnet) == ("127.0.0.1", None)
    assert config.history.database == str(ROOT / "config/history.sqlite")


def test_under_systemd_the_history_goes_to_the_state_folder(monkeypatch):
    monkeypatch.setenv("STATE_DIRECTORY", "/var/lib/hub")
    config = load_hub_config(ROOT / "config/hub.yaml")
    assert config.history.database == "/var/lib/hub/history.sqlite"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.10", "hub.example.org"])
def test_any_other_address_demands_a_login(tmp_path, host):
    with pytest.raises(UsageError, match="needs a login"):
        load_hub_config(write_hub_config(tmp_path, 1883, web={"host": host}))


def test_without_a_login_only_loopback_names_are_served_and_bad_queries_are_explained(
    tmp_path, start_hub, clock
):
    hub = start_hub(write_hub_config(tmp_path, free_port(), "room\nlab"), clock)
    assert ask(hub, "/api/rooms", Host="localhost:8080").status == 200
    assert ask(hub, "/api/rooms", Host="rebound.example.org").status == 403
    assert "default-src 'self'" in ask(hub, "/").headers["Content-Security-Policy"]
    assert "Can't reach the broker" in hub.get("site")["connection"]
    for query, status, cause in (
        ("use?from=31.12.2026", 400, "from must be a date"),
        ("use?to=9999-12-31", 400, "to must be a date"),
        ("use?from=2026-12-31&to=2026-12-01", 400, "must not be after"),
        ("use?start=08:10", 400, "quarter of an hour"),
        ("use.csv?days=", 400, "at least one day"),
        ("history?room=nowhere", 404, "no such room"),
    ):
        response = ask(hub, f"/api/{query}")
        assert response.status == status and cause in json.loads(response.body)["error"]


def test_nothing_about_a_room_is_served_before_signing_in(guarded):
    for path in ("site", "rooms", "changes", "history?room=lab", "use", "use.csv"):
        assert ask(guarded, f"/api/{path}").status == 401
        assert ask(guarded, f"/api/{path}", Authorization=basic("ada", PASSWORD)).status == 200
    assert ask(guarded, "/").headers["Location"] == "login"
    assert ask(guarded, "/static/../api/rooms").status in (403, 404)
    for header in (basic("ada", "wrong"), basic("bob", PASSWORD), "Basic é", "Bearer x"):
        assert ask(guarded, "/api/rooms", Authorization=header).status == 401


def test_five_wrong_passwords_shut_an_address_out_for_five_minutes(guarded, clock):
    statuses = [ask(guarded, "/login", {"user": "ada", "password": n}).status for n in range(6)]
    assert statuses == [401] * 5 + [429]
    assert ask(guarded, "/api/rooms", Authorization=basic("ada", PASSWORD)).status == 429
    clock.sleep(301)
    signed_in = ask(guarded, "/login", {"user": "ada", "password": PASSWORD})
    cookie = signed_in.headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert ask(guarded, "/api/rooms", Cookie=cookie.partition(";")[0]).status == 200


def test_a_session_outlives_a_restart_but_not_its_month_or_its_password(tmp_path, clock):
    set_password(path := tmp_path / "users", "ada", PASSWORD)
    session = Logins(path, clock).session("ada")
    restarted = Logins(path, clock)
    assert restarted.user_of(session) == "ada"
    assert not any(map(restarted.user_of, ("", "ada:é:é", session.replace(":1", ":2", 1))))
    set_password(path, "ada", PASSWORD)
    assert Logins(path, clock).user_of(session) is None
    clock.sleep(31 * 86_400)
    assert restarted.user_of(session) is None


def test_set_password_keeps_other_users_and_stores_only_a_private_hash(tmp_path):
    set_password(path := tmp_path / "secrets/users", "bob", PASSWORD)
    config = write_hub_config(tmp_path, 1883, web={"users_file": "secrets/users"})
    done = hushcount("hub", "--config", config, "--set-password", "ada", input=f"{PASSWORD}\n")
    assert done.returncode == 0, done.stderr
    assert list(read_users(path)) == ["bob", "ada"] and "correct" not in path.read_text()
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(UsageError, match="at least 10"):
        set_password(path, "ada", "short")
    path.write_text("ada:my password\n")
    with pytest.raises(UsageError, match="line 1: this is not a name and an Argon2 hash"):
        read_users(path)


def test_the_page_is_served_over_tls(tmp_path, start_hub, clock):
    need_programs("openssl")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hub"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(f"openssl {request} {files}".split(), cwd=tmp_path, check=True)
    set_password(tmp_path / "users", "ada", PASSWORD)
    web = {"users_file": "users", "cert_file": "cert.pem", "key_file": "key.pem"}
    hub = start_hub(write_hub_config(tmp_path, free_port(), web=web), clock)
    trust = ssl.create_default_context(cafile=tmp_path / "cert.pem")
    response = ask(hub, "/login", {"user": "ada", "password": PASSWORD}, trust)
    assert hub.url.startswith("https:") and "Secure" in response.headers["Set-Cookie"]


def test_text_in_a_csv_never_becomes_a_formula():
    names = ["=1+1", " @SUM(A1)", "-2+3", "+cmd", "a;=1+1", 'Büro "Süd", 2', "-1"]
    _, row = csv.reader(io.StringIO(as_csv(["name"], [names]).decode("utf-8-sig")))
    assert row == ["'=1+1", "' @SUM(A1)", "'-2+3", "'+cmd", "a;'=1+1", 'Büro "Süd", 2', "-1"]


def test_the_unit_is_hardened():
    need_programs("systemd-analyze")
    unit = ROOT / "systemd/hushcount-hub.service"
    command = ["systemd-analyze", "security", "--offline=true", "--threshold=15", unit]
    assert subprocess.run(command, capture_output=True).returncode == 0
