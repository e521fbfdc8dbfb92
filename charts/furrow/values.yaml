# docs/reference/chart.md describes these values.

# No image is published: build the Dockerfile, push the image, and name it here.
image:
  repository: furrow
  # Default: the chart's appVersion.
  tag: ""
  # A digest such as sha256:... overrides the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

crds:
  # Installs and upgrades the CRDs, unless something else installed them first.
  # Uninstalling the release never removes the CRDs.
  install: true
  # Takes over CRDs that something else installed. Also pass --take-ownership and --force-conflicts.
  adopt: false

# Limits the operator to the Workspaces in these namespaces. The chart then creates Roles and no
# ClusterRole, and the operator reads no WorkspacePolicy and no PlanPolicy.
# Default: all namespaces.
watchNamespaces: []

# What every Workspace may use besides the defaults. A WorkspacePolicy grants more to some namespaces.
defaultPolicy:
  # Providers, written as in required_providers, with * for any part: hashicorp/http, example.com/acme/*
  providers: []
  # Any of local-exec, remote-exec and file, or true for all three.
  # local-exec runs a Workspace's commands in the operator's container.
  provisioners: []
  # Lets a Workspace use the operator's own AWS identity, with credentials.operator.
  operatorIdentity: false
  # The only hosts that Workspaces may download sources, modules and providers from. Default: any.
  sourceHosts: []

sandbox:
  # Paths in the pod that providers, provisioners and Git may read, besides the system's programs.
  readable: []

# The S3 bucket for the states of Workspaces that name no backend. Each state has the key
# NAMESPACE/NAME.tfstate, and is accessed with the operator's own AWS identity. Without a bucket, each
# such state is kept in a Secret in the operator's namespace.
defaultBucket:
  name: ""
  # Default: AWS_REGION of the operator.
  region: ""
  # The table that locks the states. Default: a lock file next to each state.
  dynamodbTable: ""

# Policies that apply besides the cluster's PlanPolicies: each key is a name, and its value is a spec.
# With watchNamespaces these are the only policies, and they select namespaces by name alone.
planPolicies: {}

approvals:
  # Installs the ValidatingAdmissionPolicy that refuses an Approval in another's name. Without it, no
  # name counts for a PlanPolicy. It is cluster-wide, and so is the operator's right to read it.
  # Default: true, unless watchNamespaces is set.
  admissionPolicy: null

# The S3 bucket that takes the record, the plan and the log of every apply. It is written with the
# operator's own AWS identity. The record also goes to the operator's log, with or without a bucket.
archiveBucket:
  name: ""
  # Default: AWS_REGION of the operator.
  region: ""
  # What the keys start with.
  prefix: ""

# Pods for each shard. One pod is the leader, and the others stand by.
replicas: 1
# Each name adds a Deployment, which runs the Workspaces with the label furrow.dev/shard: NAME.
shards: []
# How many runs start at once. Runs that follow an edit or an approval do not wait for routine checks.
# Applies, and runs that have taken over three seconds, do not count.
concurrency: 8
# The pod's requests for memory and ephemeral storage follow from these, unless `resources` sets them.
budgets:
  # The memory of all provider processes together. Runs wait for their share of it.
  providerMemory: 1536Mi
  # The memory that the values of one run may take. A Workspace that needs more stalls.
  runMemory: 1Gi
  # The disk space for downloads. Those that have gone unused the longest are removed first.
  cache: 8Gi
# A limit on the number of provider processes. Without it, only their memory is limited. A run that
# needs more processes than this is slow, because its processes take turns.
maxProviders: null
# How many objects a second providers may read in one AWS account and region. 0 means no limit.
awsCallRate: 20
# Lists EC2 objects at this interval, and checks a Workspace at once if one of its objects has changed.
driftWatch:
  enabled: true
  interval: 30s
# An SQS queue of CloudTrail's events, which starts a Workspace's check when a call names one of its objects.
driftQueue:
  url: ""
  # Each shard needs a queue of its own: {NAME: URL}.
  shards: {}
# A plan or apply that takes longer is stopped. The objects created so far are saved in the state.
planTimeout: 30m
applyTimeout: 6h
# text or json
logFormat: text

# If a mirror is set, all providers come from it, unless `include` names only some.
providerMirror:
  # A pod volume laid out as a filesystem mirror: {persistentVolumeClaim: {claimName: providers}}
  volume: {}
  # A network mirror: https://mirror.example.com/providers/
  url: ""
  # Only these providers, such as hashicorp/*, come from the mirror. The rest come from their registries.
  include: []

# The volume for downloaded providers and modules, schemas and working directories. Default: an emptyDir.
cache:
  # Creates a PersistentVolumeClaim, so that a new pod need not download everything again.
  persistence:
    enabled: false
    size: 10Gi
    # Default: the cluster's default storage class.
    storageClassName: ""
    accessModes: [ReadWriteOnce]
  # Any pod volume, to use instead of `persistence`.
  volume: {}

# The proxy for the operator's downloads and the default bucket. Providers and a Workspace's own backend
# do not use it: set HTTPS_PROXY in the Workspace's spec.env for those.
proxy:
  http: ""
  https: ""
  # Loopback, the cluster's Services and the endpoints that supply the pod's AWS identity are never proxied.
  noProxy: []

# Additional certificate authorities for the operator's downloads and the default bucket, in PEM.
# Name a ConfigMap or a Secret in the operator's namespace, and the key that holds the certificates.
caBundle:
  configMapName: ""
  secretName: ""
  key: ca.crt

serviceAccount:
  create: true
  # Default: the Deployment's name.
  name: ""
  # For IRSA: {eks.amazonaws.com/role-arn: ...}
  annotations: {}

# ClusterRoles with which users view and edit Workspaces and Modules. They are not created if
# watchNamespaces is set.
userRoles:
  create: true
  # Aggregates these ClusterRoles into the cluster's own roles view, edit and admin.
  aggregate: true

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Where forges send the webhooks of Repositories: /hooks/NAMESPACE/NAME.
webhook:
  service:
    enabled: true
    annotations: {}
  # It passes on only /hooks.
  ingress:
    enabled: false
    host: ""
    className: ""
    tlsSecretName: ""
    annotations: {}

# The web console, as a Deployment of its own. `kubectl furrow ui` needs none of this.
console:
  enabled: false
  # Where people open it, such as https://furrow.example.com. Notifications and comments link to it.
  url: ""
  # Register URL/auth/callback with the provider.
  oidc:
    issuer: ""
    clientId: ""
    # A Secret in the release's namespace, with the key clientSecret. A public client needs none.
    clientSecretName: ""
    # Many providers give groups only for the scope `groups`.
    scopes: [email, profile]
    # Give these the values that the API server has, so that a person has one name everywhere.
    usernameClaim: email
    usernamePrefix: ""
    groupsClaim: groups
    groupsPrefix: ""
  # The Kubernetes users who may sign in, and the groups that count for them, each with its prefix.
  # The console may impersonate these and no others, and has no other right.
  users: []
  groups: []
  # Where to look for the Workspaces of people who may not list namespaces. Default: watchNamespaces.
  namespaces: []
  # Instead of sign-in, shows these namespaces with their plans to whoever can reach the console.
  readOnlyNamespaces: []
  # Its host is that of `url`.
  ingress:
    enabled: false
    className: ""
    tlsSecretName: ""
    annotations: {}
  resources:
    requests:
      cpu: 20m
      memory: 128Mi

metrics:
  service:
    enabled: true
    annotations: {}
  # The value of the label `job` on the operator's metrics, which the alerts select by.
  # Default: NAMESPACE/NAME of the Deployment.
  job: ""
  # serviceMonitor and alerts need the Prometheus operator's CRDs.
  serviceMonitor:
    enabled: false
    interval: 1m
    labels: {}
  alerts:
    enabled: false
    labels: {}
    # The names of alerts to leave out.
    disabled: []
  # Creates a ConfigMap with the dashboard, for Grafana's sidecar to load.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"
    annotations: {}

# The operator's own environment variables, such as AWS_REGION or RUST_LOG, written as in a Pod.
env: []
envFrom: []
extraArgs: []
extraVolumes: []
extraVolumeMounts: []
initContainers: []

# Requests for memory and ephemeral-storage that are not set here follow from `budgets`.
resources:
  requests:
    cpu: 100m

# On shutdown the operator starts nothing new, but waits for provider calls in flight and saves their results.
# Some calls, such as creating a database, take a quarter of an hour.
terminationGracePeriodSeconds: 1800

podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
