# Redis, a mover, workers that scale on lateness, and the dashboard.
# Replace the image "dueq" with the one that you built and pushed. Then:
#
#   kubectl create secret generic dueq \
#     --from-literal=redis-password="$(openssl rand -hex 16)" --from-literal=token="$(openssl rand -hex 16)"
#   kubectl apply -f docs/deploy/kubernetes.yaml
#   kubectl port-forward service/dueq-dashboard 8080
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
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dueq-mover
spec:
  replicas: 2 # one leads, and one stands by
  selector:
    matchLabels: {app: dueq-mover}
  template:
    metadata:
      labels: {app: dueq-mover}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      # Service links would set variables such as DUEQ_REDIS_PORT, and dueq reads DUEQ_*.
      enableServiceLinks: false
      containers:
        - name: mover
          image: dueq
          args: [mover]
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: dueq, key: redis-password}
            - {name: DUEQ_REDIS, value: "redis://:$(REDIS_PASSWORD)@dueq-redis:6379"}
          ports: [{name: http, containerPort: 8080}]
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          securityContext: {runAsNonRoot: true, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dueq-worker
spec:
  # The autoscaler below sets the replicas.
  selector:
    matchLabels: {app: dueq-worker}
  template:
    metadata:
      labels: {app: dueq-worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30 # longer than --drain-timeout
      containers:
        - name: worker
          # Put your own image, kinds and command here. Jobs of other kinds wait for a worker that has them.
          image: dueq
          args: [worker, --drain-timeout, 25s, --kind, example.echo, --exec, 'echo "running $DUEQ_JOB_KIND $DUEQ_JOB_KEY"']
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: dueq, key: redis-password}
            - {name: DUEQ_REDIS, value: "redis://:$(REDIS_PASSWORD)@dueq-redis:6379"}
          ports: [{name: http, containerPort: 8080}]
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
          securityContext: {runAsNonRoot: true, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
---
# Adds workers while the oldest job that is due has waited more than 10 seconds.
# It needs an adapter that serves Prometheus's series as external metrics: see docs/containers.md.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: dueq-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: dueq-worker}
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
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dueq-dashboard
spec:
  replicas: 1
  selector:
    matchLabels: {app: dueq-dashboard}
  template:
    metadata:
      labels: {app: dueq-dashboard}
    spec:
      enableServiceLinks: false
      containers:
        - name: dashboard
          image: dueq
          args: [serve]
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: dueq, key: redis-password}
            - {name: DUEQ_REDIS, value: "redis://:$(REDIS_PASSWORD)@dueq-redis:6379"}
            - name: DUEQ_TOKEN
              valueFrom:
                secretKeyRef: {name: dueq, key: token}
          ports: [{name: http, containerPort: 8080}]
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          # Not /readyz: while Redis is away, the dashboard is there to say so.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          securityContext: {runAsNonRoot: true, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
---
apiVersion: v1
kind: Service
metadata:
  name: dueq-dashboard
spec:
  selector: {app: dueq-dashboard}
  ports: [{name: http, port: 8080, targetPort: http}]
