# In place of the CronJob: runs every job file of the ConfigMap on its own cron, and serves /metrics.
# The secret must hold BITCOHORT_READ_TOKEN, and Prometheus must send it as a bearer token.
# If a job's history is a folder, mount its claim here as ../volume/mount.yaml does.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: bitcohort-scheduler
  labels: &labels {app.kubernetes.io/name: bitcohort, app.kubernetes.io/component: scheduler}
spec:
  # The lease makes an overlap harmless, so the old pod keeps working until the new one has accepted its job files.
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0}}
  replicas: 1
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      terminationGracePeriodSeconds: 60
      containers:
        - name: bitcohort
          image: bitcohort
          args: ["schedule", "/etc/bitcohort", "--listen", "0.0.0.0:8080"]
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {path: /healthz, port: http}}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 30, timeoutSeconds: 10}
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {cpu: "2", memory: 1Gi}}
