# Change site, room and host. Everything else shows its default, or is off until uncommented.
# Check a file with: hushcount doctor --config FILE --config-only

site: hq
room: meeting-3                   # a permanent id, used in topics: no / + or #
# name: Meeting room 3            # a label, free to change
# capacity: 8                     # seats, for ventilate_for: see docs/ventilation.md

mqtt:
  host: localhost                 # TLS with verification is on unless this is loopback
  # port: 8883                    # 8883 with TLS, 1883 without
  # username: meeting-3
  # password_file: /etc/hushcount/secrets/meeting-3/password   # or `password`, in this file
  # tls: false
  # ca_file: /etc/hushcount/ca.pem                             # a private CA
  # cert_file: /etc/hushcount/secrets/meeting-3/client.pem     # a client certificate
  # key_file: /etc/hushcount/secrets/meeting-3/client.key
  # client_id: meeting-3          # default: made from the room's topic
  topic_prefix: hushcount
  retain: true                    # false for a broker without retained messages
  qos: 1                          # 0 for a broker without QoS 1

microphone:                       # with neither key, the system's default
  # device: USB PnP               # part of its name
  # usb_port: 1-1.2               # tells identical microphones apart; `hushcount init` lists them
  # channels: [2, 3, 4, 5]        # from 1; default: those that carry the room, chosen unaided
  # array: respeaker-usb          # a known array, to count seats: see docs/participants.md
  # positions_mm: [[23, 23, 0], [-23, 23, 0], [-23, -23, 0], [23, -23, 0]]   # or x, y, z of each
  # ignore_directions: [[80, 110]]  # degrees anticlockwise from x: a screen, a door

sampling:
  window_s: 5                     # 2 to 5; longer is more accurate
  interval_s: 20                  # start to start, from window_s to 300

occupancy:
  hold_minutes: 15                # time with no sign of anybody before the room is vacant
  quiet_work: true                # typing and the like count; false: only talk and motion do
  # min_level_db: -55             # ignore fainter sound; `hushcount commission` offers a value

# quiet_hours:                    # the microphone stays closed and the sensor is offline
#   start: "19:00"
#   end: "07:00"
#   weekdays: [sat, sun]          # closed all day as well; may stand without start and end
#   time_zone: Europe/Berlin      # default: this machine's
#   motion_only: false            # true: stay online meanwhile, from a working motion sensor

# inputs:                         # other sensors on the same broker: see docs/inputs.md
#   motion: [{topic: zigbee2mqtt/pir-3, field: occupancy}]
#   loudspeaker: {topic: av/meeting-3/in-call}
#   pause: {topic: buttons/meeting-3}

outputs:                          # see docs/mqtt.md
  plain: false                    # one bare value a topic
  home_assistant: false
  sparkplug: false
  summaries: false                # one message each 15 minutes
  summaries_only: false           # summaries, and no live state
  diagnostics: false              # the monitor's records

monitor:                          # see docs/monitoring.md
  interval_s: 60
  # log_file: /var/log/hushcount/meeting-3/resources.jsonl     # default: standard error
  log_max_mb: 10
  # prometheus_port: 9464
  prometheus_host: 127.0.0.1

# model: /etc/hushcount/counter.onnx                           # default: the shipped one
