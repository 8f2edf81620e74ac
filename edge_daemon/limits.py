"""The bounds that the ear, the config and the payloads agree on."""

MIN_WINDOW_S = 2.0
MAX_WINDOW_S = 5.0
# Cards give a burst when they are opened, or up to 3 s of zeros.
MAX_SETTLE_S = 3.2
MAX_INTERVAL_S = 300
MAX_CHANNELS = 64
MAX_CAPACITY = 100_000
# The longest that an input's "on" can last.
MAX_INPUT_MINUTES = 720
# The last class means "this many or more".
MAX_TALKERS = 10
