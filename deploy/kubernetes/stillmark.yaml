# Each pod watches one subtree of the topics, and has a store of its own. To add a subtree, add its
# stillmark-N.toml and raise the replicas. A subtree's history stays with its pod's volume.
#
#   kubectl create secret generic stillmark --from-file=mqtt-password --from-file=token
#   kubectl apply --filename stillmark.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: stillmark
data:
  stillmark-0.toml: |
    [mqtt]
    prefix = "stillmark/north"

    [[sources]]
    topic = "sensors/north/#"
  stillmark-1.toml: |
    [mqtt]
    prefix = "stillmark/south"

    [[sources]]
    topic = "sensors/south/#"
---
apiVersion: v1
kind: Service
metadata:
  name: stillmark
  labels:
    app.kubernetes.io/name: stillmark
spec:
  clusterIP: None
  # A pod that has lost the broker is not ready, and that is when its page and metrics matter most.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: stillmark
  ports:
    - name: http
      port: 9464
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: stillmark
spec:
  serviceName: stillmark
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: stillmark
  template:
    metadata:
      labels:
        app.kubernetes.io/name: stillmark
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: stillmark
          # Built from deploy/Containerfile. Name your own registry here.
          image: registry.example/stillmark:0.1.0
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: STILLMARK_CONFIG
              value: /etc/stillmark/$(POD_NAME).toml
            - name: STILLMARK_MQTT__URL
              value: mqtt://mosquitto:1883
            - name: STILLMARK_MQTT__USERNAME
              value: stillmark
            - name: STILLMARK_MQTT__PASSWORD_FILE
              value: /run/secrets/stillmark/mqtt-password
            - name: STILLMARK_HTTP__TOKEN_FILE
              value: /run/secrets/stillmark/token
          ports:
            - name: http
              containerPort: 9464
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/stillmark}
            - {name: config, mountPath: /etc/stillmark, readOnly: true}
            - {name: secrets, mountPath: /run/secrets/stillmark, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: stillmark}
        - name: secrets
          secret: {secretName: stillmark}
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:
    # Block storage. SQLite's write-ahead log does not work over NFS.
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi
