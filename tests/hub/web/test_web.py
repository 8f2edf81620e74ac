import base64
import csv
import http.client
import io
import json
import re
import resource
import socket
import subprocess
from contextlib import ExitStack
from urllib.parse import urlencode, urlsplit

import pytest

from edge_daemon.config.hub import load_hub_config
from edge_daemon.errors import UsageError
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.hub.export import as_csv
from edge_daemon.hub.web import login, sessions
from edge_daemon.hub.web.login import read_users, set_password
from tests.rig.broker import free_port
from tests.rig.hub import greeting, state, topic, write_hub_config
from tests.rig.parts import NOON, ROOT, need_programs
from tests.rig.sensor import hushcount

PASSWORD = "correct hörse"


def ask(hub, path, form=None, tls=None, **headers):
    port = urlsplit(hub.url).port
    if tls:
        connection = http.client.HTTPSConnection("127.0.0.1", port, timeout=60, context=tls)
    else:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    if form:
        headers["Content-Type"] = "application/x-www-form-urlencoded"
    body = urlencode(form) if isinstance(form, dict) else form
    connection.request("POST" if form else "GET", path, body, headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def sign_in(hub, user="ada", password=PASSWORD, **headers):
    return ask(hub, "/login", {"user": user, "password": password}, **headers)


def cookie_of(response):
    return response.headers["Set-Cookie"].partition(";")[0]


def admits(hub, cookie):
    return ask(hub, "/api/rooms", Cookie=cookie).status == 200


def forwarded(addresses):
    return {"X-Forwarded-For": addresses}


@pytest.fixture
def clock():
    return SimulatedClock(NOON)


@pytest.fixture
def start_guarded(tmp_path, start_hub, clock):
    for user in ("ada", "eve"):
        set_password(tmp_path / "users", user, PASSWORD)

    def start(**web):
        web["users_file"] = "users"
        return start_hub(write_hub_config(tmp_path, free_port(), "room\nlab", web=web), clock)

    return start


@pytest.fixture
def guarded(start_guarded):
    return start_guarded()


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


def test_five_wrong_passwords_lock_that_user_for_five_minutes_and_nobody_else(guarded, clock):
    # No proxy is trusted, so the header changes nothing.
    tries = [sign_in(guarded, password=n, **forwarded(f"192.0.2.{n}")) for n in range(6)]
    assert [response.status for response in tries] == [401] * 5 + [429]
    assert ask(guarded, "/api/rooms", Authorization=basic("ada", PASSWORD)).status == 429
    assert sign_in(guarded, "eve").status == 204
    clock.sleep(301)
    signed_in = sign_in(guarded)
    assert "HttpOnly" in signed_in.headers["Set-Cookie"]
    assert admits(guarded, cookie_of(signed_in))


def test_behind_a_trusted_proxy_a_lock_holds_at_the_clients_own_address(start_guarded):
    hub = start_guarded(trusted_proxies=["127.0.0.1", "10.0.0.0/8"])
    for n in range(5):
        sign_in(hub, password="wrong", **forwarded(f"198.51.100.{n}, 192.0.2.1, 10.0.0.{n}"))
    assert sign_in(hub, **forwarded("192.0.2.1")).status == 429
    assert sign_in(hub, **forwarded("nonsense")).status == 204
    elsewhere = sign_in(hub, **forwarded("192.0.2.2"), **{"X-Forwarded-Proto": "https"})
    assert elsewhere.status == 204 and "Secure" in elsewhere.headers["Set-Cookie"]


def test_trying_many_names_locks_the_address_and_many_addresses_lock_all(
    start_guarded, monkeypatch
):
    monkeypatch.setattr(login, "FAILURES_FROM_ONE_ADDRESS", 2)
    monkeypatch.setattr(login, "FAILURES_FROM_ALL", 3)
    hub = start_guarded(trusted_proxies=["127.0.0.1"])
    statuses = [sign_in(hub, name, **forwarded("192.0.2.1")).status for name in "abc"]
    assert statuses == [401, 401, 429]
    cookie = cookie_of(sign_in(hub))
    sign_in(hub, "d", **forwarded("192.0.2.2"))
    assert sign_in(hub).status == 429 and admits(hub, cookie)


def test_a_session_outlives_a_restart_but_not_its_sign_out(start_guarded, tmp_path):
    hub = start_guarded()
    kept, ended = cookie_of(sign_in(hub)), cookie_of(sign_in(hub))
    assert ask(hub, "/logout", {"any": ""}, Cookie=ended).status == 303
    assert admits(hub, kept) and not admits(hub, ended)
    hub.stop()
    hub = start_guarded()
    assert admits(hub, kept) and not admits(hub, ended)
    assert not admits(hub, kept[:-1]) and not admits(hub, "hushcount_session=é")
    assert kept.partition("=")[2] not in (tmp_path / "hq-sessions.json").read_text()


def test_a_session_lasts_a_month_from_its_last_use(guarded, clock):
    wall_screen, forgotten = cookie_of(sign_in(guarded)), cookie_of(sign_in(guarded))
    clock.sleep(20 * 86_400)
    assert cookie_of(ask(guarded, "/api/rooms", Cookie=wall_screen)) == wall_screen
    clock.sleep(11 * 86_400)
    assert not admits(guarded, forgotten) and admits(guarded, wall_screen)


def test_a_damaged_file_of_sessions_is_begun_again_and_holds_only_so_many(
    tmp_path, clock, monkeypatch
):
    monkeypatch.setattr(sessions, "MAX_SESSIONS_A_USER", 2)
    (path := tmp_path / "sessions.json").write_text('{"cut": ["off"')
    opened, users = sessions.Sessions(path, clock), {"ada": "a", "eve": "e"}
    tokens = [opened.begin(user, users) for user in ("eve", "ada", "ada", "ada")]
    assert [opened.holds(token, users) for token in tokens] == [True, False, True, True]


def test_a_change_of_the_users_file_holds_at_once(guarded, tmp_path, caplog):
    ada, eve = cookie_of(sign_in(guarded)), cookie_of(sign_in(guarded, "eve"))
    only_ada = (users := tmp_path / "users").read_text().splitlines()[0]
    users.write_text(f"{only_ada}\nhalf a line")
    assert not admits(guarded, eve) and sign_in(guarded).status == 503
    assert caplog.text.count("line 2") == 1
    users.write_text(only_ada)
    assert admits(guarded, ada) and not admits(guarded, eve)
    assert ask(guarded, "/api/rooms", Authorization=basic("eve", PASSWORD)).status == 401
    set_password(users, "ada", "another password")
    assert not admits(guarded, ada) and sign_in(guarded).status == 401
    assert sign_in(guarded, password="another password").status == 204


def test_only_the_hubs_own_pages_and_scripts_may_write(guarded):
    own = guarded.url.rstrip("/")
    for headers, status in (
        ({}, 204),
        ({"Origin": own}, 204),
        ({"Origin": "http://hub.example.org", "X-Forwarded-Host": "hub.example.org"}, 204),
        ({"Origin": "https://hub.example.org", "Sec-Fetch-Site": "same-origin"}, 204),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ):
        assert sign_in(guarded, **headers).status == status, headers


def test_a_script_retires_a_room_with_its_login_alone(guarded):
    for room, messages in (("old", greeting(reason="stopped")), ("new", [state(0, NOON)])):
        for message in messages:
            guarded.hub.site.take(topic(room, type(message)), message.encode())
    login = {"Authorization": basic("ada", PASSWORD)}
    for body, headers, status, said in (
        ('{"room": "old"}', {}, 401, "Sign in"),
        ('{"room": "old"}', login | {"Origin": "https://example.org"}, 403, "own pages"),
        ("room=old", login, 400, "Send JSON"),
        ("[" * 4000, login, 400, "Send JSON"),
        ('{"room": "lab"}', login, 409, "on the list"),
        ('{"room": "new"}', login, 409, "still running"),
        ('{"room": "old"}', login, 200, "old"),
        ('{"room": "old"}', login, 404, "no such room"),
    ):
        response = ask(guarded, "/api/retire", body, **headers)
        assert response.status == status and said in response.body.decode()


@pytest.mark.parametrize(
    ("web", "message"),
    [
        ({"trusted_proxies": ["proxy.example.org"]}, "addresses or networks"),
        ({"frame_origins": ["home.example.org"]}, "give origins"),
        ({"frame_origins": ["https://a.example.org; script-src *"]}, "give origins"),
    ],
)
def test_a_bad_proxy_or_origin_is_explained(tmp_path, web, message):
    with pytest.raises(UsageError, match=message):
        load_hub_config(write_hub_config(tmp_path, 1883, web=web))


@pytest.mark.parametrize("secure", [False, True])
def test_idle_connections_neither_stop_the_page_nor_fill_the_log(tmp_path, start_hub, tls, secure):
    web, trust = tls if secure else ({}, None)
    hub = start_hub(write_hub_config(tmp_path, free_port(), web=web))
    resource.prlimit(hub.pid, resource.RLIMIT_NOFILE, (1024, 1024))  # as under systemd
    own_limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (own_limits[1], own_limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, own_limits)
        for _ in range(1100):
            stack.enter_context(socket.create_connection(("127.0.0.1", hub.port)))
        assert ask(hub, "/api/rooms", tls=trust).status == 200
    hub.stop()
    assert "Traceback" not in hub.log and len(hub.log) < 2000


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


def test_the_page_is_served_over_tls_and_only_named_sites_may_frame_it(start_guarded, tls):
    web, trust = tls
    response = sign_in(hub := start_guarded(**web), tls=trust)
    assert hub.url.startswith("https:")
    assert re.search("SameSite=Lax; Secure$", response.headers["Set-Cookie"])
    assert response.headers["Content-Security-Policy"].endswith("frame-ancestors 'none'")
    hub.stop()
    response = sign_in(start_guarded(**web, frame_origins=["https://a.example.org"]), tls=trust)
    assert {"SameSite=None", "Partitioned"} < set(response.headers["Set-Cookie"].split("; "))
    assert response.headers["Content-Security-Policy"].endswith("ancestors https://a.example.org")


def test_text_in_a_csv_never_becomes_a_formula():
    names = ["=1+1", " @SUM(A1)", "-2+3", "+cmd", "a;=1+1", 'Büro "Süd", 2', "-1"]
    _, row = csv.reader(io.StringIO(as_csv(["name"], [names]).decode("utf-8-sig")))
    assert row == ["'=1+1", "' @SUM(A1)", "'-2+3", "'+cmd", "a;'=1+1", 'Büro "Süd", 2', "-1"]


def test_the_unit_is_restarted_when_the_secrets_that_it_was_handed_change():
    need_programs("systemd-analyze")
    unit = (ROOT / "systemd/hushcount-hub.service").read_text()
    watch = ROOT / "systemd" / re.search(r"Wants=(.*\.path)", unit)[1]
    assert f"PathChanged={re.search('LoadCredential=secret:(.*)', unit)[1]}\n" in watch.read_text()
    command = ["systemd-analyze", "verify", watch, watch.with_suffix(".service")]
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_the_unit_is_hardened():
    need_programs("systemd-analyze")
    unit = ROOT / "systemd/hushcount-hub.service"
    command = ["systemd-analyze", "security", "--offline=true", "--threshold=15", unit]
    assert subprocess.run(command, capture_output=True).returncode == 0
