from tests.rig.publishing import certificates, clock, publish  # noqa: F401
