rule_files: [../../config/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="hushcount",instance="gone"}', values: 1x9 0x50}
      - {series: 'up{job="hushcount",instance="restarted"}', values: 1x56 0 0 0 0}
      - {series: 'hushcount_status{site="hq",room="deaf",reason="no_microphone"}', values: 1x39 0x20}
      - {series: 'hushcount_status{site="hq",room="deaf",reason="no_signal"}', values: 0x39 1x20}
      - {series: 'hushcount_status{site="hq",room="night",reason="no_signal"}', values: 0x60}
      - {series: 'hushcount_status{site="hq",room="night",reason="quiet_hours"}', values: 1x60}
      - {series: 'hushcount_broker_state{room="refused",state="connected"}', values: 0x60}
      - {series: 'hushcount_broker_state{room="fine",state="connected"}', values: 1x60}
      - {series: 'hushcount_broker_state{room="fine",state="denied"}', values: 0x60}
      - {series: 'hushcount_windows_dropped_total{room="loaded"}', values: 0+1x60}
      - {series: 'hushcount_windows_dropped_total{room="fine"}', values: 0x30 1x29}
      - {series: 'hushcount_throttling{room="hot"}', values: 1x60}
      - {series: 'hushcount_throttling{room="fine"}', values: 0x60}
      - {series: 'hushcount_fault{room="stuck",code="motion_stuck"}', values: 1x60}
      - {series: 'hushcount_fault{room="new",code="motion_never_heard"}', values: _x45 1x15}
    promql_expr_test:
      - expr: count by (alertname, room, instance) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="HushcountDown",instance="gone"}', value: 1}
          - {labels: '{alertname="HushcountDeaf",room="deaf"}', value: 1}
          - {labels: '{alertname="HushcountFault",room="stuck"}', value: 1}
          - {labels: '{alertname="HushcountCannotPublish",room="refused"}', value: 1}
          - {labels: '{alertname="HushcountDroppingWindows",room="loaded"}', value: 1}
          - {labels: '{alertname="HushcountThrottled",room="hot"}', value: 1}
