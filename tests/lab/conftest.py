import os
import sys

import pytest

# Tests run side by side, and torch's threads spin while they wait for a busy core.
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(autouse=True)
def subnormals_restored():
    """Training flushes them to zero for its whole thread, which Hypothesis refuses."""
    yield
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(False)


@pytest.fixture(scope="session")
def small_corpus(corpus, tmp_path_factory):
    """Links to just enough of the corpus for a crowd of sixty."""
    root = tmp_path_factory.mktemp("corpus")
    for kind, count in (("speech", 62), ("noise", 6), ("rooms", 3), ("turns", 2)):
        for split in (corpus / kind).glob("*/"):
            (folder := root / kind / split.name).mkdir(parents=True)
            entries = sorted(split.iterdir())
            for entry in entries[: count - 6 * (kind == "speech")] + entries[-6:] * (
                kind == "speech"
            ):
                (folder / entry.name).symlink_to(entry.absolute())
    for source in (corpus / "sounds").glob("*/*/"):
        (folder := root / source.relative_to(corpus)).mkdir(parents=True)
        for entry in sorted(source.iterdir())[::25]:
            (folder / entry.name).symlink_to(entry.absolute())
    (root / "arrays").symlink_to((corpus / "arrays").absolute())
    (root / "meetings-validation").mkdir()
    for file in (corpus / "meetings-validation").glob("SNG0072.*"):
        (root / "meetings-validation" / file.name).symlink_to(file.absolute())
    return root
