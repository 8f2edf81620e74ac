# The hub's config. Only `site` is required, and docs/hub.md describes every setting.
# Run it with: hushcount hub --config hub.yaml

site: hq                              # the same as in the rooms' configs

mqtt:                                 # the hub's user needs only to read the site's topics
  host: localhost
  # username: hub
  # password_file: secrets/password

# rooms: rooms.csv                    # a spreadsheet of rooms, names, floors and capacities
# state_folder: /var/lib/hushcount-hub   # where the hub writes its own files
# time_zone: Europe/Berlin            # default: this machine's
# working_hours: {start: "08:00", end: "18:00"}   # what reports cover by default

history:
  database: history.sqlite            # or postgresql://hushcount@db.example.org/hushcount
  # password_file: secrets/database
  keep_days: 400                      # older figures are deleted
  # backup_folder: backups            # SQLite's daily backups; default: beside the database

# notice:                             # your words in each room's notice; see docs/notice.md
#   purpose: We use it to adjust the ventilation and to plan rooms.
#   contact: Write to facilities@example.org, or ask the works council.
#   access: The facilities team sees them, and only IT may administer the sensors.

web:
  host: 127.0.0.1                     # any other address needs users_file
  port: 8080
  # users_file: secrets/users         # add users with the hub's option --set-password NAME
  # cert_file: hub.crt
  # key_file: secrets/hub.key
  # trusted_proxies: [127.0.0.1]      # the addresses of your reverse proxies
  # frame_origins: ["https://home.example.org"]   # sites that may show the page in a frame

# calendars:                          # see docs/calendars.md
#   google: {key_file: secrets/google.json}

# bookings:                           # for rooms with a calendar; see docs/bookings.md
#   grace_minutes: 15                 # a booking is a no-show if nobody comes in this time
#   release: false                    # if true, rooms with a motion sensor decline their no-shows

# alerts:                             # see docs/alerts.md
#   urls_file: secrets/alerts         # where to send alerts, with one Apprise URL on each line
#   after_minutes: 5                  # how long a problem must last before an alert

# bacnet:                             # see docs/bacnet.md
#   address: 192.0.2.10/24            # this machine's address on the controllers' network
#   device_id: 4001
