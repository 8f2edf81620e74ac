"""Headless Chromium on the hub's pages, with a real broker and a real sensor behind them."""

import os
import re
import subprocess
import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import soundfile

from edge_daemon.host.clock import SimulatedClock
from edge_daemon.hub.web.login import set_password
from edge_daemon.messages.status import Heartbeat, Status
from tests.rig.broker import Relay, free_port
from tests.rig.browser import DESKTOP, PHONE, WALL, expect, fits, go, row, tab_to, tile
from tests.rig.history import summary
from tests.rig.hub import greeting, publish, state, write_hub_config
from tests.rig.parts import NOON, room
from tests.rig.publishing import start_with_acl
from tests.rig.sensor import HUSHCOUNT, patched
from tests.rig.waiting import wait_for

MARKUP = '<img src=x onerror="document.title=1">&amp;'


def test_each_page_follows_a_real_sensor_on_a_phone_and_a_desktop(
    broker, tmp_path, start_hub, start_sensor, visit
):
    rooms = "room,name,floor,capacity\nlab,Laboratory,1,8\nattic,Attic,2,4"
    eager = patched("from edge_daemon.hub.history import recorder; recorder.WRITE_EVERY_S = 1")
    hub = start_hub(write_hub_config(tmp_path, broker.port, rooms), program=eager)
    pages = [visit(hub.url, PHONE, color_scheme="dark"), visit(hub.url, DESKTOP)]
    for page in pages:
        expect(tile(page, "Laboratory")).to_contain_text("Unknown")
    soundfile.write(talk := tmp_path / "talk.wav", np.tile(room(2, 10), 30), 16_000)
    sensor = start_sensor("--input", talk, outputs={"diagnostics": True}, monitor={"interval_s": 2})
    for page in pages:
        expect(tile(page, "Laboratory")).to_contain_text(re.compile(r"In use.*(people|person)"))
        expect(tile(page, "Attic")).to_contain_text("never seen")
        assert fits(page)
    wait_for(lambda: sum(q["in_use_s"] for q in hub.get("history", room="lab")["quarters"]), 90)

    for page in pages:
        go(page, "Laboratory")
        expect(page.locator(".spells")).to_contain_text("min in use")
        expect(page.locator(".heat td:not(.unknown)").first).to_have_text(re.compile(r"[1-9]"))
        assert fits(page)
        go(page, "Use")
        page.get_by_label("Day starts").select_option("00:00")
        page.get_by_label("Day ends").select_option("24:00")
        for day in ("Sat", "Sun"):
            page.get_by_label(day).check()
        expect(row(page, "Laboratory").locator("[data-label=Typical]")).to_have_text(
            re.compile(r"\d")
        )
        expect(row(page, "Attic")).to_contain_text("Too little heard")
        with page.expect_download() as download:
            go(page, "Export CSV")
        assert "lab,Laboratory,1,8,0.0" in download.value.path().read_text()
        assert fits(page)
        go(page, "Health")
        expect(row(page, "Laboratory")).to_contain_text(re.compile(r"Working.*\d+ MB"))
        expect(page.locator(".troubles li", has_text="Attic")).to_contain_text("hushcount doctor")
        assert fits(page)

    sensor.kill()
    for page in pages:
        expect(page.locator(".troubles li").first).to_contain_text(re.compile("Silent.*Since"))
        go(page, "Now")
        expect(tile(page, "Laboratory")).to_contain_text("Unknown")


def test_the_sites_share_in_use_is_right_from_its_first_minutes(broker, tmp_path, start_hub, visit):
    hub = start_hub(write_hub_config(tmp_path, broker.port), SimulatedClock(NOON))
    hub.wait_subscribed(client := broker.subscribe("unused").client)
    publish(client, "lab", *greeting(), summary(-15, -10, in_use=2))
    wait_for(lambda: any(room["hours_heard"] for room in hub.get("use")["rooms"]))
    page = visit(f"{hub.url}#/use")
    expect(page.locator(".figures").first).to_contain_text("Share in use40%")


def test_names_stay_text_times_are_the_sites_and_a_lost_hub_leaves_no_room_free(
    broker, tmp_path, start_hub, visit
):
    rooms = f"room,floor\n..,<b>{'W' * 150}\n__proto__,"
    hub = start_hub(write_hub_config(tmp_path, broker.port, rooms), SimulatedClock(NOON))
    hub.wait_subscribed(client := broker.subscribe("unused").client)
    publish(client, "..", *greeting(name=MARKUP + "W" * 200), state(0, NOON))
    publish(client, "__proto__", Status(MARKUP, None, MARKUP, MARKUP, 20), Heartbeat(NOON))
    page = visit(hub.url, PHONE)
    expect(tile(page, MARKUP + "W")).to_contain_text("Free")
    expect(page.locator("#clock")).to_contain_text("13:00")
    hub.hub.recorder.write()
    for name, sign in (
        (MARKUP + "W", ".heat"),
        ("Use", ".rows"),
        ("Health", ".rows"),
        ("Now", ".tile"),
    ):
        go(page, name)
        expect(page.locator(sign).first).to_be_visible()
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0 and fits(page), name

    hub.stop()
    expect(page.get_by_role("alert")).to_contain_text("doesn't answer")
    expect(tile(page, MARKUP + "W")).to_contain_text("Unknown")
    hub = start_hub(tmp_path / "hub.yaml", SimulatedClock(NOON))
    hub.wait_subscribed(client)
    publish(client, "..", state(9, NOON, high=None))
    expect(tile(page, MARKUP + "W")).to_contain_text("8–10+ people")
    broker.stop()
    expect(tile(page, MARKUP + "W")).to_contain_text("No word from the broker")


def test_forty_rooms_fit_a_wall_screen_and_a_large_site_can_be_searched(tmp_path, start_hub, visit):
    def site_of(size):
        rooms = "room,floor\n" + "\n".join(f"r{number},{number % 4}" for number in range(size))
        (folder := tmp_path / str(size)).mkdir()
        return start_hub(write_hub_config(folder, free_port(), rooms), SimulatedClock(NOON)).url

    expect(visit(site_of(40), WALL).locator(".tile").last).to_be_in_viewport(ratio=1)
    page = visit(site_of(400))
    expect(page.locator(".tile")).to_have_count(300)
    page.get_by_role("button", name="Show more (100 left)").click()
    expect(page.locator(".tile")).to_have_count(400)
    page.get_by_role("searchbox").fill("R399")
    expect(page.locator(".tile")).to_have_count(1)


def test_signing_in_and_out(tmp_path, start_hub, visit):
    set_password(tmp_path / "users", "ada", "correct horse")
    config = write_hub_config(tmp_path, free_port(), "room\nlab", web={"users_file": "users"})
    page = visit(
        start_hub(config, SimulatedClock(NOON)).url.replace("127.0.0.1", "hub.test"), PHONE
    )
    page.get_by_label("User").fill("ada")
    for password, outcome in (("wrong", "don't match"), ("correct horse", "Unknown")):
        page.get_by_label("Password").fill(password)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(outcome)
    second_tab, cookies = page.context.new_page(), page.context.cookies()
    second_tab.goto(page.url)
    expect(second_tab.locator(".tile")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    for tab in (page, second_tab):
        expect(tab.get_by_label("Password")).to_be_visible()
    assert not page.context.cookies()
    page.context.add_cookies(cookies)  # as the other tab's late answer could
    page.goto(page.url.removesuffix("login"))
    expect(page.get_by_label("Password")).to_be_visible()


def test_a_fault_of_the_hubs_own_is_not_blamed_on_a_sensor(mosquitto, tmp_path, start_hub, visit):
    sensor = start_with_acl(mosquitto, "user lab", "topic read elsewhere").subscribe().client
    publish(sensor, "lab", *greeting())
    (password := tmp_path / "password").write_text("wrong")
    relay = Relay(mosquitto.port)
    mqtt = {"host": "127.0.0.1", "port": relay.port, "username": "lab", "password_file": "password"}
    config = write_hub_config(tmp_path, None, "room\nlab\nattic", mqtt=mqtt)
    hub = start_hub(config, SimulatedClock(NOON))
    page = visit(f"{hub.url}#/health")

    def blames_only(cause):
        expect(page.get_by_role("alert")).to_contain_text(cause)
        expect(page.locator(".sensors .tag")).to_have_text(["Waiting"] * 2)
        expect(page.locator("#troubles")).to_be_hidden()

    blames_only("wrong username or password")
    password.write_text("pw")
    blames_only("its user may read the site's topics")
    mosquitto.acl_file("user lab", "topic read hushcount/hq/#")
    mosquitto.reload()
    relay.cut()
    expect(row(page, "attic")).to_contain_text("Never seen")
    relay.flowing.clear()
    # MQTT's own keep-alive would take a minute, by when rooms would have lapsed.
    expect(page.get_by_role("alert")).to_contain_text("The broker", timeout=40_000)
    blames_only("The broker")
    relay.flowing.set()
    relay.close()


def test_another_site_cannot_write_or_frame_unless_it_is_named(tmp_path, start_hub, visit, tls):
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), files) as kiosk,
        ThreadingHTTPServer(("127.0.0.1", 0), files) as stranger,
        ExitStack() as stack,
    ):
        for server in (kiosk, stranger):
            threading.Thread(target=server.serve_forever).start()
            stack.callback(server.shutdown)
        named, other = (f"http://localhost:{server.server_port}" for server in (kiosk, stranger))
        set_password(tmp_path / "users", "ada", "correct horse")
        web = {**tls[0], "users_file": "users", "frame_origins": [named]}
        config = write_hub_config(tmp_path, free_port(), "room\nlab", web)
        hub = start_hub(config, SimulatedClock(NOON))
        form = f'<form method=post action="{hub.url}api/retire"><button>Go</button></form>'
        (tmp_path / "index.html").write_text(f'<iframe src="{hub.url}"></iframe>{form}')
        page = visit(hub.url, ignore_https_errors=True).context.new_page()
        page.goto(named)
        frame = page.frame_locator("iframe")
        frame.get_by_label("User").fill("ada")
        frame.get_by_label("Password").fill("correct horse")
        frame.get_by_label("Password").press("Enter")
        expect(frame.locator(".tile")).to_contain_text("lab")
        with page.expect_console_message(lambda said: "frame-ancestors" in said.text):
            page.goto(other)
        page.get_by_role("button", name="Go").click()
        expect(page.locator("body")).to_contain_text("Only the hub's own pages")


def test_the_demo_is_labelled_works_by_keyboard_and_puts_every_state_in_words(visit):
    command = [*HUSHCOUNT, "demo", "--hub"]
    environment = {**os.environ, "BROWSER": "true"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as demo:
        try:
            page = visit(re.search(r"http\S+", demo.stdout.readline())[0])
            expect(page.get_by_text("Simulated data")).to_be_visible()
            expect(page.locator(".tile.used").first).to_be_visible()
            for kind, word in (("free", "Free"), ("used", "In use"), ("unknown", "Unknown")):
                texts = page.locator(f".tile.{kind}").all_inner_texts()
                assert texts and all(word in text for text in texts)

            for words in (
                r"\d–\d people",
                "At least",
                "Somebody is there",
                "No sign of anybody",
                "motion sensor only",
            ):
                expect(tile(page, re.compile(words)).first).to_be_visible()

            expect(tile(page, "Hazel")).to_contain_text("Booked, nobody came")
            expect(page.locator(".tile.used", has_text="Booked until 15:00").first).to_be_visible()
            assert not page.locator(".tile.free", has_text="Booked").count()

            tab_to(page, "Unknown")
            page.keyboard.press("Space")
            expect(page.locator(".tile")).to_have_count(4)
            expect(tile(page, "Rowan")).to_contain_text("its calendar can't be read")
            tab_to(page, "Birch")
            page.keyboard.press("Enter")
            expect(page.get_by_role("heading", name="Birch")).to_be_focused()
            expect(page.locator(".spells").first).to_contain_text("not heard")
            page.keyboard.press("Tab")
            page.keyboard.press("Enter")
            expect(page.locator("h2").first).to_contain_text("Wed")
            expect(page.get_by_label("Day before")).to_be_focused()

            tab_to(page, "Use")
            page.keyboard.press("Enter")
            expect(page.locator(".card.bookings")).to_contain_text("more was freed")
            tab_to(page, "Last 30 days")
            with page.expect_response("**/api/use?*"):
                page.keyboard.press("Enter")
            expect(page.locator("[aria-busy=true]")).to_have_count(0)
            expect(row(page, "Cedar")).to_contain_text("Too big")
            expect(row(page, "Hazel")).to_contain_text("Rarely used")
            tab_to(page, "Seats")
            page.keyboard.press("Enter")
            expect(page.locator("tbody tr").first).to_contain_text("Cedar")
            expect(page.locator(".bookings")).to_contain_text(re.compile(r"\d+% of bookings"))

            page.goto(page.url.partition("#")[0] + "#/room?room=holly")
            expect(page.get_by_text("booked, nobody came, released at 14:")).to_be_visible()
        finally:
            demo.terminate()
    assert demo.returncode == 0
