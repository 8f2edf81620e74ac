# The hub: `hushcount hub --config hub.yaml`. Only `site` is required; docs/hub.md has the rest.
site: hq

mqtt:                                 # as for a room; its user only needs to read the site
  host: localhost
  # username: hub
  # password_file: secrets/password

# rooms: rooms.csv                    # columns: room, and optionally name, floor, capacity
# state_folder: /var/lib/hushcount-hub   # default: this file's folder, or the one systemd gives
# time_zone: Europe/Berlin            # default: this machine's
# working_hours: {start: "08:00", end: "18:00"}

history:
  database: history.sqlite            # or postgresql://hushcount@db.example.org/hushcount
  # password_file: secrets/database
  keep_days: 400
  # backup_folder: backups            # SQLite's daily backups; default: beside the database

# notice:                             # for each room's printed notice: see docs/notice.md
#   purpose: We use it to adjust the ventilation and to plan rooms.
#   contact: Write to facilities@example.org, or ask the works council.
#   access: The facilities team sees them, and only IT may administer the sensors.

web:
  host: 127.0.0.1                     # any other address needs users_file
  port: 8080
  # users_file: secrets/users         # written by `hushcount hub --set-password NAME`
  # cert_file: hub.crt
  # key_file: secrets/hub.key
  # trusted_proxies: [127.0.0.1]      # reverse proxies, whose X-Forwarded-For is believed
  # frame_origins: ["https://home.example.org"]   # sites that may show the page in a frame

# bookings:                           # for rooms with a calendar: docs/bookings.md
#   grace_minutes: 15
#   release: false                    # true: decline no-shows, in rooms with a motion sensor

# alerts:                             # docs/alerts.md
#   urls_file: secrets/alerts         # one Apprise URL a line
#   after_minutes: 5

# bacnet:
#   address: 192.0.2.10/24            # this machine's, on the controllers' network
#   device_id: 4001
