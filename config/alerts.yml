# Prometheus alert rules for hushcount. Name this file under rule_files, and scrape the sensors
# in a job called hushcount.
groups:
  - name: hushcount
    rules:
      - alert: HushcountDown
        expr: up{job="hushcount"} == 0
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} does not answer. Check its power, network and service."
      - alert: HushcountDeaf
        expr: sum by (site, room) (hushcount_status{reason=~"no_microphone|no_signal"}) > 0
        for: 30m
        annotations:
          summary: "{{ $labels.room }} can't hear. Its log has the cause and the fix."
      - alert: HushcountFault
        expr: hushcount_fault == 1
        for: 30m
        annotations:
          summary: "{{ $labels.room }}: {{ $labels.advice }}"
      - alert: HushcountCannotPublish
        expr: hushcount_broker_state{state="connected"} == 0
        for: 10m
        annotations:
          summary: "{{ $labels.room }} can't publish. hushcount_broker_state says why."
      - alert: HushcountDroppingWindows
        expr: increase(hushcount_windows_dropped_total[1h]) > 10
        annotations:
          summary: "{{ $labels.room }} keeps losing windows. Lighten the machine's load."
      - alert: HushcountThrottled
        expr: hushcount_throttling == 1
        for: 15m
        annotations:
          summary: "{{ $labels.room }} runs hot or short of voltage. Check its cooling and supply."
