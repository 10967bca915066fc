# In this folder: ./make-secrets.sh && docker compose up --detach
# Every port is published on loopback. To let stations in, put MQTT_ADDRESS=0.0.0.0 in a file named .env.

x-common: &common
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

services:
  stillmark:
    <<: *common
    build:
      context: ..
      dockerfile: deploy/Containerfile
    image: stillmark:0.1.0
    pull_policy: build
    depends_on: [mosquitto]
    stop_grace_period: 30s
    environment:
      STILLMARK_CONFIG: /etc/stillmark/stillmark.toml
      STILLMARK_MQTT__URL: mqtt://mosquitto:1883
      STILLMARK_MQTT__USERNAME: stillmark
      STILLMARK_MQTT__PASSWORD_FILE: /run/secrets/mqtt-stillmark
      STILLMARK_HTTP__TOKEN_FILE: /run/secrets/stillmark-token
    secrets: [mqtt-stillmark, stillmark-token]
    ports: ["127.0.0.1:9464:9464"]
    tmpfs: [/tmp]
    volumes:
      - ./site:/etc/stillmark:ro
      - stillmark:/var/lib/stillmark

  mosquitto:
    <<: *common
    image: eclipse-mosquitto:2.0.20
    entrypoint: [sh, /mosquitto/config/start.sh]
    cap_add: [CHOWN, DAC_OVERRIDE, SETGID, SETUID]
    # It writes its queues to disk as it stops.
    stop_grace_period: 2m
    secrets: [mqtt-users]
    ports: ["${MQTT_ADDRESS:-127.0.0.1}:1883:1883"]
    tmpfs: [/etc/mosquitto, /tmp]
    volumes:
      - ./mosquitto:/mosquitto/config:ro
      - mosquitto:/var/lib/mosquitto

  prometheus:
    <<: *common
    image: prom/prometheus:v2.53.3
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=400d
    secrets: [stillmark-token]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *common
    image: grafana/grafana:11.4.0
    depends_on: [prometheus]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana-admin
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/site.json
    secrets: [grafana-admin]
    ports: ["127.0.0.1:3000:3000"]
    tmpfs: [/tmp]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

secrets:
  mqtt-users: {file: secrets/mqtt-users}
  mqtt-stillmark: {file: secrets/mqtt-stillmark}
  stillmark-token: {file: secrets/stillmark-token}
  grafana-admin: {file: secrets/grafana-admin}

volumes:
  stillmark:
  mosquitto:
  prometheus:
  grafana:
