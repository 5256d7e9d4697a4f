apiVersion: apps/v1
kind: Deployment
metadata:
  name: shardboard
spec:
  replicas: 3
  selector:
    matchLabels: { app.kubernetes.io/name: shardboard }
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: shardboard }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "7401" }
    spec:
      # A Service's variables, such as SHARDBOARD_GRPC_PORT, would be read as settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: shardboard }
      containers:
        - name: coordinator
          image: shardboard
          ports:
            - { name: grpc, containerPort: 7400 }
            - { name: http, containerPort: 7401 }
          envFrom:
            - secretRef: { name: shardboard-stores }
          env:
            - { name: SHARDBOARD_KEYS_FILE, value: /etc/shardboard/keys.json }
            - { name: SHARDBOARD_CONTEST_DIR, value: /var/cache/shardboard }
          # Sized for live fantasy matches of 100 million entries in all: see docs/operating/contests.md.
          # With only boards, request 1Gi of memory, set a limit of 2Gi, and request no storage.
          resources:
            requests: { cpu: "1", memory: 4Gi, ephemeral-storage: 4Gi }
            limits: { memory: 6Gi }
          # No probe uses /readyz. With Redis away it would restart every new pod and take the rest out of
          # the Service, though each can still take writes.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # New connections keep coming until the Service has dropped the pod.
            preStop:
              exec: { command: [sleep, "5"] }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: keys, mountPath: /etc/shardboard, readOnly: true }
            - { name: scratch, mountPath: /tmp }
            - { name: contests, mountPath: /var/cache/shardboard }
      volumes:
        - { name: keys, secret: { secretName: shardboard-keys } }
        - { name: scratch, emptyDir: {} }
        # It outlives a restart of the container. A new pod fills it from the ledger.
        - { name: contests, emptyDir: {} }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shardboard
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: shardboard }
