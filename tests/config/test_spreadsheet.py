import pytest

from edge_daemon.config.spreadsheet import ListedRoom, read_rooms
from edge_daemon.errors import UsageError

CLEAN = 'room,name,floor,capacity\n012,"Büro, Süd",1,8\n1.10,Hall,-1,1200\n'
ROOMS = [ListedRoom("012", "Büro, Süd", "1", 8), ListedRoom("1.10", "Hall", "-1", 1200)]
TABS = "Room\tName\tFloor\tCapacity\r\n012\tBüro, Süd\t1\t8\r\n1.10\tHall\t-1\t1200\r\n"


def read(tmp_path, content):
    (path := tmp_path / "rooms.csv").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    return read_rooms(path)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        TABS.encode("utf-16"),
        "sep=;\n" + TABS.replace("\t", ";"),
        f"Rooms at HQ,,,\n,,,\n{CLEAN},,,\nTotal,,,1208\n",
        CLEAN.replace("room,name,floor,capacity", "Room ID, Room name ,Level,Seats (max)"),
        CLEAN.replace(",1,8", ",1.0,8.00").replace("1200", '"1,200"'),
        CLEAN.replace("012", '"=""012"""').replace("1.10", "'1.10"),
        CLEAN.replace("Hall", "\u00a0Hall ").replace("ü", "u\u0308"),
        CLEAN.replace("\n1.10", "\n\nroom,name,floor,capacity\n1.10"),
        ',capacity,floor,name,room,\n1,8,1,"Büro,\nSüd",012,\n2,1200,-1,Hall,1.10,\n',
    ],
)
def test_a_list_as_spreadsheets_save_it_reads_as_the_clean_one(tmp_path, content):
    assert read(tmp_path, content) == ROOMS


def test_only_the_room_is_needed_and_other_columns_are_handed_on(tmp_path):
    rooms = read(tmp_path, "room,capacity,Microphone.USB_port\nlab,n/a,1-2\nhall,,-\nden\n")
    assert rooms == [
        ListedRoom("lab", others={"microphone.usb_port": "1-2"}),
        ListedRoom("hall"),
        ListedRoom("den"),
    ]
    assert [room.line for room in rooms] == [2, 3, 4]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("cp1252"), "Save it as 'CSV UTF-8'"),
        (b"PK\x03\x04\x14\x00\x06\x00\x08\xe9\xff", "workbook"),
        ("", "no column headed 'room'"),
        ("room,name\n", "no rooms"),
        (CLEAN + "012,Again,1,2\n", "line 4: the room '012' is already on line 2"),
        (CLEAN + ",Nameless,1,2\n", "line 4: room has an empty name"),
        (CLEAN + "a/b,,,\n", "line 4: room 'a/b' holds '/'"),
        (CLEAN + "1.00E+05,,,\n", "format the column as text"),
        (CLEAN + "den,Den,1,4-6\n", "line 4: the capacity '4-6'"),
        (CLEAN + "den,Den,1,8.000\n", "line 4: the capacity '8.000'"),
        (CLEAN + "den,Den, small,1,4\n", "line 4: there are more cells than headings"),
        (CLEAN + 'den,"Den,1,4\nlab,Lab,1,4\n', "a quote is left open"),
        (CLEAN + "den;Den;1;4\n", "not separated as the header's are"),
        (CLEAN + "\nExported by Facilities\n", "line 5: this looks like a note"),
        (CLEAN.replace("capacity", "capacty"), "is it 'capacity'?"),
        (CLEAN.replace("floor", "seats"), "two columns give the capacity"),
        pytest.param("room\n" + "\n".join(map(str, range(20_001))), "over 20000", id="many"),
        pytest.param(b"room\n" * 2_000_001, "over 10 MB", id="huge"),
    ],
)
def test_an_ambiguous_list_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(UsageError) as refusal:
        read(tmp_path, content)
    assert cause in str(refusal.value)


URL = "https://calendar.example.org/" + "hunter2" * 40 + ".ics"
MORE = f"room,calendar,formerly,bacnet_number\noak,{URL},m-3,7.0\nelm,,,\n"


def test_a_room_may_have_a_calendar_a_former_id_and_a_bacnet_number(tmp_path):
    rooms = read(tmp_path, MORE)
    assert rooms == [
        ListedRoom("oak", calendar=URL, formerly="m-3", bacnet_number=7),
        ListedRoom("elm"),
    ]
    assert "hunter2" not in repr(rooms)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("ash,,m-3,", "the room 'm-3' is already on line 2"),
        ("ash,,elm,", "the room 'elm' is already on line 3"),
        ("m-3,,,", "the room 'm-3' is already on line 2"),
        ("ash,,ash,", "the room 'ash' is already on line 4"),
        ("ash,,a/b,", "formerly 'a/b' holds '/'"),
        ("ash,,,07", "the BACnet number 7 is already on line 2"),
        ("ash,,,0", "from 1 to 419429"),
        ("ash,,,419430", "from 1 to 419429"),
        ("ash,,,AI7", "from 1 to 419429"),
        ("https://example.org/hunter2,,,", "the room holds a URL"),
        ("ash,,https://example.org/hunter2,", "the formerly holds a URL"),
        ("ash,,,https://example.org/hunter2", "the bacnet number holds a URL"),
        (f"ash,{URL * 8},,", "the calendar is over 2000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_former_id_or_number_is_refused_and_no_url_is_quoted(tmp_path, row, cause):
    with pytest.raises(UsageError, match="line 4") as refusal:
        read(tmp_path, MORE + row)
    assert cause in str(refusal.value)
    assert "hunter2" not in str(refusal.value)
