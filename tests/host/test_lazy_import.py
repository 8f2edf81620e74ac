import subprocess
import sys

import pytest

PROGRAM = """
import sys
from edge_daemon.host.lazy_import import import_when_used
import_when_used("urllib.request")
import urllib.request
assert "http.client" not in sys.modules
{use}
assert Request("http://localhost/page").selector == "/page"
assert urllib.request.Request is Request
"""


@pytest.mark.parametrize(
    "use", ["Request = urllib.request.Request", "from urllib.request import Request"]
)
def test_a_module_is_loaded_at_its_first_use_and_then_works_as_usual(use):
    subprocess.run([sys.executable, "-c", PROGRAM.format(use=use)], check=True)
