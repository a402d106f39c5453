# Redis, and one file that `dueq run` runs in pods that scale on lateness.
# Replace the image "dueq" with the one that you built and pushed. Then:
#
#   kubectl create secret generic dueq \
#     --from-literal=redis-password="$(openssl rand -hex 16)" --from-literal=token="$(openssl rand -hex 16)"
#   kubectl apply -f docs/deploy/kubernetes.yaml
#   kubectl port-forward service/dueq 8080
#
# This file is checked against Kubernetes's types. It has not met a cluster.

apiVersion: v1
kind: Service
metadata:
  name: dueq-redis
spec:
  selector: {app: dueq-redis}
  ports: [{name: redis, port: 6379, targetPort: redis}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: dueq-redis
spec:
  serviceName: dueq-redis
  replicas: 1
  selector:
    matchLabels: {app: dueq-redis}
  template:
    metadata:
      labels: {app: dueq-redis}
    spec:
      # The image's user. It does not take over a volume that has other files, such as lost+found.
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999}
      containers:
        - name: redis
          image: redis:8.0
          args: [redis-server, --appendonly, "yes", --maxmemory, 768mb, --maxmemory-policy, noeviction, --requirepass, $(REDIS_PASSWORD)]
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: dueq, key: redis-password}
          ports: [{name: redis, containerPort: 6379}]
          readinessProbe:
            tcpSocket: {port: redis}
          resources:
            # Twice maxmemory, for rewriting the append-only file.
            requests: {cpu: 250m, memory: 1536Mi}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: dueq
data:
  dueq.yaml: |
    redis: redis://:${REDIS_PASSWORD}@dueq-redis:6379
    listen: :9100 # for Prometheus and the probes
    queues:
      default:
        # Put your own kinds and command here. Jobs of other kinds wait for a worker that has them.
        kind: example.echo
        exec: echo "running $DUEQ_JOB_KIND $DUEQ_JOB_KEY"
        drain-timeout: 25s
    serve:
      listen: :8080
      tokens:
        admin: {roles: [operate], secret: "${ADMIN_TOKEN}"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dueq
spec:
  # The autoscaler below sets the replicas.
  selector:
    matchLabels: {app: dueq}
  template:
    metadata:
      labels: {app: dueq}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9100"}
    spec:
      # Service links would set variables such as DUEQ_REDIS_PORT, and dueq reads DUEQ_*.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30 # longer than drain-timeout
      volumes: [{name: file, configMap: {name: dueq}}]
      containers:
        - name: dueq
          # Put your own image here, with your application and the dueq binary.
          image: dueq
          args: [run, /etc/dueq/dueq.yaml]
          volumeMounts: [{name: file, mountPath: /etc/dueq}]
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: dueq, key: redis-password}
            - name: ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: dueq, key: token}
          ports: [{name: http, containerPort: 8080}, {name: health, containerPort: 9100}]
          # A deploy whose handler fails to start goes no further than its first pod.
          startupProbe:
            httpGet: {path: /readyz, port: health}
            initialDelaySeconds: 5
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: health}
          # Not /readyz: while Redis is away or a handler fails, the dashboard is there to say so.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
          securityContext: {runAsNonRoot: true, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
---
# Adds workers while the oldest job that is due has waited more than 10 seconds.
# It needs an adapter that serves Prometheus's series as external metrics: see docs/containers.md.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: dueq
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: dueq}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric:
          name: dueq_queue_oldest_overdue_seconds
          selector:
            matchLabels: {queue: default}
        target: {type: Value, value: "10"}
  behavior:
    # Lateness is 0 as soon as the workers keep up, so remove them one at a time.
    scaleDown:
      stabilizationWindowSeconds: 300
      policies: [{type: Pods, value: 1, periodSeconds: 60}]
---
apiVersion: v1
kind: Service
metadata:
  name: dueq
spec:
  selector: {app: dueq}
  ports: [{name: http, port: 8080, targetPort: http}]
