import io
import zipfile
from datetime import date, time

import openpyxl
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


def test_rooms_may_be_called_sum_total_nan_and_none(tmp_path, caplog):
    rooms = read(tmp_path, "name,room\n,Sum\nTotal,Total\nNan,1\nNone,2\n# 1,3\nSum,4\nTotal,5\n")
    assert [room.room for room in rooms] == ["Sum", "Total", "1", "2", "3", "4", "5"]
    assert [room.name for room in rooms] == [None, "Total", "Nan", "None", "# 1", "Sum", "Total"]
    assert not caplog.messages


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (CLEAN + "Total,2 rooms,,1208\n", 4),
        (CLEAN + "\nGrand total\n\n# a comment\n", 5),
        (CLEAN + ",Sum,,1208\n", 4),
        (CLEAN.replace("\n1.10", "\nSubtotal,,,8\n1.10"), 3),
    ],
)
def test_a_total_is_skipped_and_said_to_be(tmp_path, caplog, content, line):
    assert read(tmp_path, content) == ROOMS
    assert caplog.messages == [f"{tmp_path}/rooms.csv, line {line}: skipped as a total."]


MICROSOFT = (
    "#TYPE Place\r\n"
    '"Identity","DisplayName","Type","Capacity","Floor","FloorLabel"\r\n'
    '"fir@example.com","Fir 3/1","Room","6","3","Third"\r\n'
    '"yew@example.com","Yew","Room",,"0",\r\n'
)
GOOGLE = (
    "resourceId,resourceName,resourceEmail,floorName,capacity\n"
    "71,Fir 3/1,fir@example.com,3,6\n72,Yew,yew@example.com,0,\n"
)


@pytest.mark.parametrize(
    "content",
    [MICROSOFT, MICROSOFT.encode("utf-16"), GOOGLE, GOOGLE.replace("resource", "Resource ")],
    ids=["microsoft", "utf-16", "google", "spaced"],
)
def test_an_export_is_read_as_it_comes(tmp_path, content):
    rooms = [(r.room, r.name, r.floor, r.capacity, r.calendar) for r in read(tmp_path, content)]
    assert rooms == [
        ("fir", "Fir 3/1", "3", 6, "fir@example.com"),
        ("yew", "Yew", "0", None, "yew@example.com"),
    ]


def test_a_column_added_to_an_export_gives_the_id(tmp_path):
    content = GOOGLE.replace("resourceId", "room")
    assert [(room.room, room.name, room.calendar) for room in read(tmp_path, content)] == [
        ("71", "Fir 3/1", "fir@example.com"),
        ("72", "Yew", "yew@example.com"),
    ]


def test_a_row_whose_type_is_room_is_not_taken_for_the_header(tmp_path):
    with pytest.raises(UsageError, match="no column headed 'room'"):
        read(tmp_path, "Alias,Title,Type\nfir,Fir,Room\nyew,Yew,Room\n")


def test_ignored_columns_are_named(tmp_path, caplog):
    read(tmp_path, MICROSOFT)
    assert caplog.messages[0].endswith("these columns were ignored: floorlabel, type.")


def test_a_lost_accent_is_warned_of_in_a_name_and_refused_in_an_id(tmp_path, caplog):
    assert read(tmp_path, "room,name,formerly\ncafe,Caf?,caf?\n")[0].name == "Caf?"
    assert "an accent may have been lost from 'Caf?'" in caplog.text
    with pytest.raises(UsageError, match=r"line 2: the room 'caf\?' seems to have lost an accent"):
        read(tmp_path, "room\ncaf?\n")


def workbook(formats=(), hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    for cell, number_format in formats:
        sheet[cell].number_format = number_format
    book.save(content := io.BytesIO())
    return content.getvalue()


def with_sheet_xml(content, change):
    with zipfile.ZipFile(io.BytesIO(content)) as old:
        parts = {name: old.read(name) for name in old.namelist()}
    parts["xl/worksheets/sheet1.xml"] = change(parts["xl/worksheets/sheet1.xml"])
    with zipfile.ZipFile(changed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, True, 1) as new:
        for name, part in parts.items():
            new.writestr(name, part)
    return changed.getvalue()


SHEET = [["room", "name"], ["fir", "Fir"]]


def test_a_workbook_reads_as_its_cells_are_shown(tmp_path):
    rows = [
        ["Rooms at HQ"],
        [],
        ["Room", "Name", "Floor", "Capacity"],
        [12, "Büro, Süd", 1, 8.0],
        [1.1, " Hall", -1, 1200],
        ["Total", None, None, "=SUM(D4:D5)"],
    ]
    formats = [("A4", "000"), ("A5", "0.00"), ("D5", "#,##0")]
    content = workbook(formats, hidden=["old"], notes=[["Read me"]], old=SHEET, rooms=rows)
    assert read(tmp_path, content) == ROOMS


def test_a_workbooks_times_and_booleans_can_be_settings(tmp_path):
    rows = [["room", "quiet_hours.start", "outputs.plain"], ["fir", time(19, 30), True]]
    (room,) = read(tmp_path, workbook(rooms=rows))
    assert room.others == {"quiet_hours.start": "19:30", "outputs.plain": "true"}


def test_a_workbook_that_understates_its_size_is_read_whole(tmp_path):
    content = with_sheet_xml(workbook(rooms=SHEET), lambda xml: xml.replace(b"A1:B2", b"A1:A1"))
    assert read(tmp_path, content) == [ListedRoom("fir", "Fir")]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: workbook(north=SHEET, south=SHEET), "'north' and 'south' both list rooms"),
        (lambda: workbook(rooms=[["room"], [date(2026, 2, 14)]]), "format the column as text"),
        (lambda: with_sheet_xml(workbook(rooms=SHEET), lambda xml: xml[:-40]), "damaged"),
        (lambda: with_sheet_xml(workbook(rooms=SHEET), lambda _: bytes(2**26)), "too large"),
        (lambda: workbook(rooms=[{"XFD": "far"}] * 130), "too large"),
    ],
    ids=["two sheets", "date", "damaged", "unpacks large", "sparse"],
)
def test_a_workbook_that_cannot_be_trusted_is_refused_with_its_cause(tmp_path, make, cause):
    with pytest.raises(UsageError, match=cause):
        read(tmp_path, make())
