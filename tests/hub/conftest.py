import pytest

from tests.rig.parts import need_modules

need_modules("aiohttp", "argon2", "bacpypes3", "psycopg", "sqlalchemy", "tzlocal")

from tests.rig.hub import HubProcess, HubThread, PostgreSql  # noqa: E402


@pytest.fixture(scope="session")
def postgresql():
    if not PostgreSql.PROGRAMS:
        pytest.skip("needs postgresql")
    yield (server := PostgreSql())
    server.remove()


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "history.sqlite")
    return request.getfixturevalue("postgresql").new_database()


@pytest.fixture
def start_hub():
    """With a clock it runs in a thread; without, it is the command."""
    started = []

    def start(config, clock=None, **options):
        started.append(HubThread(config, clock) if clock else HubProcess(config, **options))
        return started[-1]

    yield start
    for hub in started:
        hub.stop()
