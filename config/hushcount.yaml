# One room's config. Change site, room and mqtt.host, and it is ready to run.
# The other lines show their defaults. Those that are commented out are examples.
# Check your file with: hushcount doctor --config FILE --config-only

site: hq                          # the same in all of a building's rooms, and in its hub
room: meeting-3                   # a permanent id, used in MQTT topics, without / + or #
# name: Meeting room 3            # the name to show, which you can change at any time
# capacity: 8                     # how many people the room seats; see docs/ventilation.md

mqtt:                             # see docs/broker.md
  host: localhost                 # TLS is on unless the broker is on this machine
  # port: 8883                    # default: 8883 with TLS, 1883 without
  # username: meeting-3
  # password_file: /etc/hushcount/secrets/meeting-3/password   # safer than `password`
  # tls: false                    # sends the password and the counts unencrypted
  # ca_file: /etc/hushcount/ca.pem                             # a private CA
  # cert_file: /etc/hushcount/secrets/meeting-3/client.pem     # a client certificate
  # key_file: /etc/hushcount/secrets/meeting-3/client.key
  # client_id: meeting-3          # default: made from the room's topic
  topic_prefix: hushcount
  retain: true                    # false for a broker without retained messages
  qos: 1                          # 0 for a broker without QoS 1

microphone:                       # without device or usb_port, the system's default is used
  # device: USB PnP               # any part of the microphone's name
  # usb_port: 1-1.2               # tells identical microphones apart; `hushcount init` lists them
  # channels: [2, 3, 4, 5]        # numbered from 1; by default the sensor chooses
  # array: respeaker-usb          # a known microphone array; see docs/participants.md
  # positions_mm: [[23, 23, 0], [-23, 23, 0], [-23, -23, 0], [23, -23, 0]]   # for any other array
  # ignore_directions: [[80, 110]]  # where a screen or a door is, in degrees

sampling:
  window_s: 5                     # how long to listen each time: 2 to 5; longer is more accurate
  interval_s: 20                  # how often to listen: from window_s to 300

occupancy:
  hold_minutes: 15                # the room is vacant after this long with no sign of anybody
  quiet_work: true                # sounds such as typing show that somebody is there
  # min_level_db: -55             # ignore fainter sound; `hushcount commission` offers a value

# quiet_hours:                    # when the microphone stays closed, and the room is unknown
#   start: "19:00"
#   end: "07:00"
#   weekdays: [sat, sun]          # closed all day; you can give these without start and end
#   time_zone: Europe/Berlin      # default: this machine's
#   motion_only: false            # if true, a motion sensor reports on the room in these hours

# inputs:                         # other devices on the same broker; see docs/inputs.md
#   motion: [{topic: zigbee2mqtt/pir-3, field: occupancy}]
#   loudspeaker: {topic: av/meeting-3/in-call}
#   pause: {topic: buttons/meeting-3}

outputs:                          # see docs/mqtt.md
  plain: false                    # a topic for each value, for controllers that can't read JSON
  home_assistant: false           # makes the room appear in Home Assistant
  sparkplug: false                # Sparkplug B
  summaries: false                # a summary of each quarter of an hour
  summaries_only: false           # send only summaries, and nothing live
  diagnostics: false              # the sensor's own memory, CPU time and energy

monitor:                          # the log of memory, CPU time and energy; see docs/monitoring.md
  interval_s: 60
  # log_file: /var/log/hushcount/meeting-3/resources.jsonl     # default: standard error
  log_max_mb: 10
  # prometheus_port: 9464
  prometheus_host: 127.0.0.1

# model: /etc/hushcount/counter.onnx                           # default: the shipped model
