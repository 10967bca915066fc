groups:
  # The daemon has already applied hysteresis and persistence to its alarms, so these do not wait.
  - name: stillmark-site
    rules:
      # While a daemon is down its alarms stand as they last were: their absence is no all-clear.
      - record: stillmark:alarm_level:unshelved
        expr: >
          (stillmark_alarm_level unless stillmark_alarm_shelved == 1)
          or (
            (last_over_time(stillmark_alarm_level[1d]) unless last_over_time(stillmark_alarm_shelved[1d]) == 1)
            and on (instance) up{job="stillmark"} == 0
          )
      - alert: StillmarkAlarmCritical
        expr: stillmark:alarm_level:unshelved{alarm!~"stale|stuck"} == 3
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.channel }}: {{ $labels.alarm }} is critical."
      - alert: StillmarkAlarmWarning
        expr: stillmark:alarm_level:unshelved{alarm!~"stale|stuck"} == 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.channel }}: {{ $labels.alarm }} is at warning."
      - alert: StillmarkAlarmWatch
        expr: stillmark:alarm_level:unshelved{alarm!~"stale|stuck"} == 1
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.channel }}: {{ $labels.alarm }} is at watch."
      - alert: StillmarkSensorFailed
        expr: stillmark:alarm_level:unshelved{alarm=~"stale|stuck"} > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.channel }} is {{ $labels.alarm }}, so movement there would go unseen."
      - alert: StillmarkJump
        # increase() cannot see a series begin. The other lines catch what was counted before the first scrape
        # of a daemon or of a channel, and what a daemon that died was never asked for.
        expr: >
          increase(stillmark_jumps_total[1h]) > 0
          or (stillmark_jumps_total > 0 and on (instance) time() - process_start_time_seconds{job="stillmark"} < 3600)
          or (stillmark_jumps_total > 0 unless stillmark_jumps_total offset 1h)
            and on (instance) up{job="stillmark"} offset 1h == 1
          or time() - stillmark_last_jump_timestamp_seconds < 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.channel }} has jumped within the last hour."

  - name: stillmark-daemon
    rules:
      - alert: StillmarkDown
        expr: up{job="stillmark"} == 0 or absent(up{job="stillmark"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The daemon does not answer, so nothing is watched. Its log names the cause."
      - alert: StillmarkDisconnected
        expr: stillmark_mqtt_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The daemon cannot reach its broker. /readyz names the cause."
      - alert: StillmarkReconnecting
        expr: increase(stillmark_mqtt_connections_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "The connection keeps dropping. Does another daemon have the same client id, or a copy of this store?"
      - alert: StillmarkRestarting
        expr: changes(process_start_time_seconds{job="stillmark"}[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "The daemon keeps restarting. Is its disk full?"
      - alert: StillmarkChannelsFailed
        expr: stillmark_channels_failed > 0
        labels: {severity: critical}
        annotations:
          summary: "A fault in the daemon has stopped the tracking of some channels. Its log names them."
      - alert: StillmarkRuleIdle
        expr: stillmark_rule_idle == 1
        for: 25h
        labels: {severity: warning}
        annotations:
          summary: "The alarm {{ $labels.alarm }} guards nothing. `stillmark check` says why."
      - alert: StillmarkNoReadings
        expr: max_over_time(stillmark_readings_total[25h]) == 0
        for: 25h
        labels: {severity: warning}
        annotations:
          summary: "No reading has arrived since the start. Check the topics, and the broker's access list."
      - alert: StillmarkDroppingReadings
        expr: increase(stillmark_messages_dropped_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The daemon is overloaded, and drops QoS 0 readings. Publish at QoS 1, or split the fleet."
      - alert: StillmarkBrokerDroppingMessages
        # The second half is for what was dropped during an outage, which the first scrape already counts.
        expr: >
          (
            increase(stillmark_broker_dropped_total[15m]) > 0
            unless increase(stillmark_broker_dropped_for_others_total[15m]) >= increase(stillmark_broker_dropped_total[15m])
          )
          or (
            stillmark_broker_dropped_total > 0 unless stillmark_broker_dropped_total offset 15m
            unless stillmark_broker_dropped_for_others_total == stillmark_broker_dropped_total
          )
        labels: {severity: critical}
        annotations:
          summary: "The broker drops messages for one of its clients. Raise its max_queued_messages."
      - alert: StillmarkSessionLost
        expr: >
          increase(stillmark_mqtt_sessions_lost_total[1h]) > 0
          or (
            stillmark_mqtt_sessions_lost_total > 0
            and on (instance) time() - process_start_time_seconds{job="stillmark"} < 3600
          )
        labels: {severity: critical}
        annotations:
          summary: "The broker lost the daemon's queue. `stillmark events --kind session_lost` gives the span to send again."
      - alert: StillmarkTwoDaemons
        expr: stillmark_mqtt_warning{kind=~"client_id|prefix"} == 1
        labels: {severity: critical}
        annotations:
          summary: "Another daemon has the same mqtt.{{ $labels.kind }}."
      - alert: StillmarkPublishRefused
        expr: increase(stillmark_publish_refused_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The broker refuses what the daemon publishes, so alarms reach no one. Check its access list."
      - alert: StillmarkEventsUndelivered
        expr: stillmark_outbox_parcels{lane!="estimates"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Events have waited for five minutes in the {{ $labels.lane }} lane of the outbox."
      - alert: StillmarkFallingBehind
        expr: stillmark_backlog_messages > 5000 or stillmark_outbox_parcels{lane="estimates"} > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Readings arrive faster than they are stored and published. Check the disk, or split the fleet."
      - alert: StillmarkRejectingReadings
        expr: >
          sum without (reason) (increase(stillmark_rejects_total[1h]))
          > 0.05 * increase(stillmark_readings_total[1h])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "More than one reading in twenty is rejected. `stillmark rejects` says why."
      - alert: StillmarkClockWrong
        expr: increase(stillmark_rejects_total{reason="future"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Readings dated more than 10 minutes ahead are set aside. Check the station's clock, and the daemon's."
