# Stateless replicas, one for each GPU. Push the Dockerfile's `cuda` target to your registry and
# name it under `image`, then:
#
#   kubectl create secret generic deglare --from-literal=api-keys="$(openssl rand -hex 24)"
#   kubectl apply -f deploy/kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: deglare
spec:
  replicas: 2
  strategy:
    # A new pod would wait for a GPU that an old one holds.
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: deglare }
  template:
    metadata:
      labels: { app.kubernetes.io/name: deglare }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8000"
    spec:
      # Otherwise the Service below would set DEGLARE_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # The pause before SIGTERM, then DEGLARE_SHUTDOWN_TIMEOUT.
      terminationGracePeriodSeconds: 130
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      containers:
        - name: deglare
          image: deglare:cuda
          args: [serve]
          env:
            - { name: DEGLARE_HOST, value: 0.0.0.0 }
            - { name: DEGLARE_DEVICE, value: cuda }
            - { name: DEGLARE_WORKERS, value: "5" }
            - name: DEGLARE_API_KEYS
              valueFrom:
                secretKeyRef: { name: deglare, key: api-keys }
          ports:
            - { name: http, containerPort: 8000 }
          resources:
            requests: { cpu: "4", memory: 12Gi }
            limits: { memory: 12Gi, nvidia.com/gpu: 1 }
          # The first start compiles the kernels.
          startupProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            # Keep serving until the pod has left every list of endpoints.
            preStop:
              exec: { command: [sleep, "5"] }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: kernels, mountPath: /var/cache/deglare }
      volumes:
        - { name: kernels, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: deglare
spec:
  selector: { app.kubernetes.io/name: deglare }
  ports:
    - { name: http, port: 8000, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: deglare
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: deglare }
