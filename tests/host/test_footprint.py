import mmap
from pathlib import Path

import psutil

from edge_daemon.host.footprint import mapping_page_by_page


def test_only_the_pages_that_are_read_are_mapped_and_the_region_is_whole_again(tmp_path):
    (path := tmp_path / "libexample.so").write_bytes(b"x" * 64 * mmap.PAGESIZE)
    with path.open("rb") as file:
        library = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ)
    with library:
        with mapping_page_by_page("libexample"):
            assert library[5 * mmap.PAGESIZE] == library[40 * mmap.PAGESIZE]
        regions = psutil.Process().memory_maps(grouped=False)
    assert [each.rss for each in regions if Path(each.path) == path] == [2 * mmap.PAGESIZE]
