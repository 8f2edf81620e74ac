from tests.rig.inputs import room_with  # noqa: F401
