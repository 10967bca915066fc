# promtool test rules alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: an alarm fires at its own level only, and not while it is shelved
    interval: 1m
    input_series:
      - {series: 'stillmark_alarm_level{channel="crest", alarm="high"}', values: 0 1 2 3 3}
      - {series: 'stillmark_alarm_shelved{channel="crest", alarm="high"}', values: 0 0 0 0 1}
    alert_rule_test:
      - {alertname: StillmarkAlarmWatch, eval_time: 0m, exp_alerts: []}
      - alertname: StillmarkAlarmWatch
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: info, channel: crest, alarm: high}
            exp_annotations: {summary: "crest: high is at watch."}
      - alertname: StillmarkAlarmWarning
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, channel: crest, alarm: high}
            exp_annotations: {summary: "crest: high is at warning."}
      - {alertname: StillmarkAlarmCritical, eval_time: 2m, exp_alerts: []}
      - alertname: StillmarkAlarmCritical
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, channel: crest, alarm: high}
            exp_annotations: {summary: "crest: high is critical."}
      - {alertname: StillmarkAlarmWarning, eval_time: 3m, exp_alerts: []}
      - {alertname: StillmarkSensorFailed, eval_time: 3m, exp_alerts: []}
      - {alertname: StillmarkAlarmCritical, eval_time: 4m, exp_alerts: []}

  - name: a silent sensor is not taken for a movement
    interval: 1m
    input_series:
      - {series: 'stillmark_alarm_level{channel="crest", alarm="stale"}', values: 0 2}
    alert_rule_test:
      - {alertname: StillmarkSensorFailed, eval_time: 0m, exp_alerts: []}
      - alertname: StillmarkSensorFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, channel: crest, alarm: stale}
            exp_annotations: {summary: "crest is stale, so movement there would go unseen."}
      - {alertname: StillmarkAlarmWarning, eval_time: 1m, exp_alerts: []}

  - name: a jump fires for an hour, and a restart is no jump
    interval: 1m
    input_series:
      - {series: 'stillmark_jumps_total{channel="crest"}', values: 0x5 1x100}
      - {series: 'stillmark_jumps_total{channel="toe"}', values: 3x5 0x100}
    alert_rule_test:
      - alertname: StillmarkJump
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, channel: crest}
            exp_annotations: {summary: "crest has jumped within the last hour."}
      - {alertname: StillmarkJump, eval_time: 70m, exp_alerts: []}

  - name: a jump fires also where no scrape saw its counter rise
    interval: 1m
    input_series:
      - {series: 'up{job="stillmark", instance="a"}', values: 1x200}
      - {series: 'process_start_time_seconds{job="stillmark", instance="a"}', values: 0x69 4200x130}
      - {series: 'stillmark_jumps_total{instance="a", channel="again"}', values: 1x200}
      - {series: 'stillmark_jumps_total{instance="a", channel="new"}', values: _x140 1x60}
      - {series: 'stillmark_last_jump_timestamp_seconds{instance="a", channel="unscraped"}', values: _x70 4100x130}
    alert_rule_test:
      - {alertname: StillmarkJump, eval_time: 65m, exp_alerts: []}
      - alertname: StillmarkJump
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, channel: again}
            exp_annotations: {summary: "again has jumped within the last hour."}
          - exp_labels: {severity: warning, instance: a, channel: unscraped}
            exp_annotations: {summary: "unscraped has jumped within the last hour."}
      - {alertname: StillmarkJump, eval_time: 135m, exp_alerts: []}
      - alertname: StillmarkJump
        eval_time: 145m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, channel: new}
            exp_annotations: {summary: "new has jumped within the last hour."}

  - name: an alarm does not resolve because the daemon is down
    interval: 1m
    input_series:
      - {series: 'up{job="stillmark", instance="a"}', values: 1 1 0x30}
      - {series: 'stillmark_alarm_level{instance="a", channel="crest", alarm="high"}', values: 3 3 stale}
    alert_rule_test:
      - alertname: StillmarkAlarmCritical
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, channel: crest, alarm: high}
            exp_annotations: {summary: "crest: high is critical."}

  - name: a session that was lost before the first scrape fires, as do twins, and another client's drops do not
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="stillmark", instance="a"}', values: 0x70}
      - {series: 'stillmark_mqtt_sessions_lost_total{instance="a"}', values: 1x70}
      - {series: 'stillmark_mqtt_warning{kind="client_id"}', values: 1x70}
      - {series: 'stillmark_mqtt_warning{kind="retain"}', values: 1x70}
      - {series: 'stillmark_broker_dropped_total', values: 0+5x70}
      - {series: 'stillmark_broker_dropped_for_others_total', values: 0+5x70}
    alert_rule_test:
      - alertname: StillmarkSessionLost
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: "The broker lost the daemon's queue. `stillmark events --kind session_lost` gives the span to send again."
      - {alertname: StillmarkSessionLost, eval_time: 65m, exp_alerts: []}
      - alertname: StillmarkTwoDaemons
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, kind: client_id}
            exp_annotations: {summary: "Another daemon has the same mqtt.client_id."}
      - {alertname: StillmarkBrokerDroppingMessages, eval_time: 5m, exp_alerts: []}
      - {alertname: StillmarkBrokerDroppingMessages, eval_time: 30m, exp_alerts: []}

  - name: a short outage is let pass, and a long one is not
    interval: 1m
    input_series:
      - {series: 'up{job="stillmark", instance="a"}', values: 1 0 1 0x5}
      - {series: 'stillmark_mqtt_connected', values: 1 0 1 0x5}
    alert_rule_test:
      - {alertname: StillmarkDown, eval_time: 2m, exp_alerts: []}
      - alertname: StillmarkDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: stillmark, instance: a}
            exp_annotations: {summary: "The daemon does not answer, so nothing is watched. Its log names the cause."}
      - {alertname: StillmarkDisconnected, eval_time: 2m, exp_alerts: []}
      - alertname: StillmarkDisconnected
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The daemon cannot reach its broker. /readyz names the cause."}

  - name: a daemon that is not scraped at all is down
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x5}
    alert_rule_test:
      - alertname: StillmarkDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: stillmark}
            exp_annotations: {summary: "The daemon does not answer, so nothing is watched. Its log names the cause."}

  - name: loops of restarts and of connections
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="stillmark"}', values: 0x19 100x19 200+60x9}
      - {series: 'stillmark_mqtt_connections_total', values: 1x19 2x19 3+2x9}
    alert_rule_test:
      - {alertname: StillmarkRestarting, eval_time: 30m, exp_alerts: []}
      - alertname: StillmarkRestarting
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: stillmark}
            exp_annotations: {summary: "The daemon keeps restarting. Is its disk full?"}
      - {alertname: StillmarkReconnecting, eval_time: 30m, exp_alerts: []}
      - alertname: StillmarkReconnecting
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The connection keeps dropping. Does another daemon have the same client id, or a copy of this store?"}

  - name: a site that is read once a day is not taken for a deaf daemon
    interval: 5m
    input_series:
      - {series: 'stillmark_readings_total{instance="deaf"}', values: 0x400}
      - {series: 'stillmark_readings_total{instance="daily"}', values: 0x287 1x113}
    alert_rule_test:
      - {alertname: StillmarkNoReadings, eval_time: 23h, exp_alerts: []}
      - alertname: StillmarkNoReadings
        eval_time: 26h
        exp_alerts:
          - exp_labels: {severity: warning, instance: deaf}
            exp_annotations: {summary: "No reading has arrived since the start. Check the topics, and the broker's access list."}

  - name: any loss fires at once
    interval: 1m
    input_series:
      - {series: 'stillmark_messages_dropped_total', values: 0x5 8x30}
      - {series: 'stillmark_broker_dropped_total', values: 0x5 8x30}
      - {series: 'stillmark_publish_refused_total', values: 0x5 8x30}
    alert_rule_test:
      - {alertname: StillmarkDroppingReadings, eval_time: 5m, exp_alerts: []}
      - alertname: StillmarkDroppingReadings
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The daemon is overloaded, and drops QoS 0 readings. Publish at QoS 1, or split the fleet."}
      - {alertname: StillmarkBrokerDroppingMessages, eval_time: 5m, exp_alerts: []}
      - alertname: StillmarkBrokerDroppingMessages
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The broker drops messages for one of its clients. Raise its max_queued_messages."}
      - {alertname: StillmarkPublishRefused, eval_time: 5m, exp_alerts: []}
      - alertname: StillmarkPublishRefused
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The broker refuses what the daemon publishes, so alarms reach no one. Check its access list."}

  - name: what the broker dropped during an outage fires at the start
    interval: 1m
    input_series:
      - {series: 'stillmark_broker_dropped_total', values: _x30 500x30}
    alert_rule_test:
      - alertname: StillmarkBrokerDroppingMessages
        eval_time: 32m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The broker drops messages for one of its clients. Raise its max_queued_messages."}
      - {alertname: StillmarkBrokerDroppingMessages, eval_time: 50m, exp_alerts: []}

  - name: a channel that is no longer tracked
    interval: 1m
    input_series:
      - {series: 'stillmark_channels_failed', values: 0 1}
    alert_rule_test:
      - {alertname: StillmarkChannelsFailed, eval_time: 0m, exp_alerts: []}
      - alertname: StillmarkChannelsFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "A fault in the daemon has stopped the tracking of some channels. Its log names them."}

  - name: a rule that guards nothing, once every station has had a day to report
    interval: 1m
    input_series:
      - {series: 'stillmark_rule_idle{alarm="wall"}', values: 1x1600}
    alert_rule_test:
      - {alertname: StillmarkRuleIdle, eval_time: 24h, exp_alerts: []}
      - alertname: StillmarkRuleIdle
        eval_time: 26h
        exp_alerts:
          - exp_labels: {severity: warning, alarm: wall}
            exp_annotations: {summary: "The alarm wall guards nothing. `stillmark check` says why."}

  - name: a queue fires only if it lasts
    interval: 1m
    input_series:
      - {series: 'stillmark_outbox_parcels{lane="webhook"}', values: 1 1 0 1x20}
      - {series: 'stillmark_outbox_parcels{lane="estimates"}', values: 2x23}
      - {series: 'stillmark_backlog_messages', values: 9000 9000 0 9000x20}
    alert_rule_test:
      - {alertname: StillmarkEventsUndelivered, eval_time: 6m, exp_alerts: []}
      - alertname: StillmarkEventsUndelivered
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, lane: webhook}
            exp_annotations: {summary: "Events have waited for five minutes in the webhook lane of the outbox."}
      - {alertname: StillmarkFallingBehind, eval_time: 11m, exp_alerts: []}
      - alertname: StillmarkFallingBehind
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Readings arrive faster than they are stored and published. Check the disk, or split the fleet."}

  - name: rejects count against the readings, and times ahead count alone
    interval: 1m
    input_series:
      - {series: 'stillmark_readings_total{instance="good"}', values: 0+100x90}
      - {series: 'stillmark_rejects_total{instance="good", reason="malformed"}', values: 0+1x90}
      - {series: 'stillmark_readings_total{instance="bad"}', values: 0+100x90}
      - {series: 'stillmark_rejects_total{instance="bad", reason="malformed"}', values: 0+3x90}
      - {series: 'stillmark_rejects_total{instance="bad", reason="future"}', values: 0+3x90}
    alert_rule_test:
      - alertname: StillmarkRejectingReadings
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: "More than one reading in twenty is rejected. `stillmark rejects` says why."}
      - alertname: StillmarkClockWrong
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, reason: future}
            exp_annotations: {summary: "Readings dated more than 10 minutes ahead are set aside. Check the station's clock, and the daemon's."}
