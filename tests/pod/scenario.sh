#!/usr/bin/env bash
# Installs the chart on a cluster with a kubelet, and checks the operator in its pod.
source tests/pod/common.sh
source tests/pod/cluster.sh
source tests/pod/aws.sh

# Like the other tests, this one passes none of the caller's settings on to its tools.
for name in $(compgen -e); do
  [[ $name =~ ^(PATH|KUBECONFIG)$ ]] || export -n "${name?}"
done
export HOME=/run/home AWS_EC2_METADATA_DISABLED=true CHECKPOINT_DISABLE=1
MANIFESTS=tests/pod/manifests

# Takes what is checked, the pattern that is expected, and a command that must succeed and print that.
expect() {
  local actual
  actual=$("${@:3}") || die "$1: this failed: ${*:3}"$'\n'"$actual"
  # shellcheck disable=SC2053 # It is meant as a pattern.
  [[ $actual == $2 ]] || die "$1: expected \"$2\", and found \"$actual\""
}

system() {
  kubectl --namespace furrow-system "$@"
}

in_pod() {
  system exec "$POD" -- "$@"
}

pod_field() {
  system get "$POD" --output "jsonpath={$1}"
}

workspace_field() {
  kubectl get workspace "$1" --output "jsonpath={$2}"
}

await_condition() {
  await "Workspace $1 to be $2" kubectl wait "workspace/$1" --for "condition=$2" --timeout 5s
}

await_log() {
  await "the operator to log \"$1\"" expect "the operator's log" "*$1*" system logs "$POD"
}

# Installs or upgrades the release, and does not wait for its pod.
release() {
  quietly helm upgrade --install furrow "${FURROW_CHART:-charts/furrow}" --namespace furrow-system \
    --values $MANIFESTS/values.yaml "$@"
}

# Waits until the Deployment's latest pod is ready, and sets POD to it.
await_rollout() {
  await "the operator's pod to be ready" system rollout status deployment/furrow --timeout 5s
  POD=$(system get pods --field-selector status.phase=Running --output name)
}

install_operator() {
  for registry in registry.terraform.io registry.opentofu.org; do
    mkdir -p /run/providers/$registry
    mount --bind --read-only "$FURROW_TOOLS/plugins/registry.terraform.io" /run/providers/$registry
  done
  quietly kubectl apply --filename $MANIFESTS/namespace.yaml
  release
  await_rollout
}

the_pod_is_restricted() {
  local refusal
  refusal=$(system run plain --image localhost/sandbox:built --dry-run=server 2>&1) &&
    die "the namespace admits a pod that is not restricted"
  [[ $refusal == *'violates PodSecurity "restricted'* ]] || die "$refusal"
  expect "the first process" \
    $'*Name:\ttini\n*Uid:\t65532\t*CapBnd:\t0000000000000000\n*NoNewPrivs:\t1\nSeccomp:\t2\n*' \
    in_pod cat /proc/1/status
  expect "the root file system" 'ro,*' in_pod findmnt --noheadings --output VFS-OPTIONS /
}

probes_answer_on_both_families() {
  local path
  expect "the address that the kubelet probes" 'fd00:3::*' pod_field .status.podIP
  for path in healthz readyz metrics; do
    quietly curl --fail --max-time 60 "http://[$(pod_field .status.podIP)]:8081/$path"
    quietly curl --fail --max-time 60 "http://$(pod_field '.status.podIPs[1].ip'):8081/$path"
  done
}

the_plugin_in_the_image_runs() {
  expect "the plugin's help" '*approve*' in_pod kubectl-furrow --help
}

a_workspace_is_applied() {
  quietly kubectl apply --filename examples/web-server.yaml
  await_condition web Ready
  SERVER=$(workspace_field web .status.outputs.instance_id)
  expect "the server's name" web name_tag "$SERVER"
  await "the lock to be released" expect "the locks" '' locked_states
}

drift_is_seen_and_repaired() {
  quietly ec2 CreateTags "ResourceId.1=$SERVER&Tag.1.Key=Name&Tag.1.Value=renamed"
  quietly kubectl annotate workspace web reconcile.fluxcd.io/requestedAt=now
  await_condition web Drifted
  expect "the drifted resources" aws_instance.web workspace_field web '.status.drift.resources[*].address'
  expect "the server's name before the approval" renamed name_tag "$SERVER"
  quietly kubectl annotate workspace web "furrow.dev/approve=$(workspace_field web .status.plan.id)"
  await_condition web Drifted=False
  await_condition web Ready
  expect "the server's name after the approval" web name_tag "$SERVER"
}

a_provisioner_runs_under_landlock() {
  quietly kubectl apply --filename $MANIFESTS/provisioner.yaml
  await_condition provisioner Ready
  await_log "user: "
  expect "the provisioner's report" '*user: furrow,git: works,ssh: works,token: cat: *: Permission denied*' \
    system logs "$POD"
  # The same user can read the token outside the sandbox, so it was Landlock that refused.
  quietly in_pod test -r /var/run/secrets/kubernetes.io/serviceaccount/token
  expect "the operator's log" '!(*Landlock*)' system logs "$POD"
  await "the provisioner's orphan to be reaped" in_pod sh -c '! grep -sx sleep /proc/[0-9]*/comm | grep .'
}

an_upgrade_during_an_apply_loses_nothing() {
  quietly ctr --namespace k8s.io images tag localhost/furrow:{built,next}
  # The finalizer keeps the old pod's exit code, and holds the new pod back until that is read.
  quietly system patch "$POD" --patch '{"metadata": {"finalizers": ["furrow.dev/test"]}}'
  system logs --follow "$POD" >"$LOGS/old-pod.log" &
  quietly kubectl apply --filename $MANIFESTS/upgrade.yaml
  await "the queue to be created" queues
  expect "the locks in mid-apply" state/upgrade.tfstate locked_states

  # While the emulator is paused, the call that creates the queue cannot end.
  pause_emulator
  release --set image.tag=next
  await "the old pod to get SIGTERM" grep stopping "$LOGS/old-pod.log"
  resume_emulator
  await "the old pod to end" system wait "$POD" --timeout 5s \
    --for 'jsonpath={.status.containerStatuses[0].state.terminated}'
  expect "the old pod's exit code" 0 pod_field '.status.containerStatuses[0].state.terminated.exitCode'
  expect "the old pod's restarts" 0 pod_field '.status.containerStatuses[0].restartCount'
  expect "the queue in the old pod's last state" 'http://*' id_in_state upgrade during
  expect "the locks between the pods" '' locked_states
  quietly system patch "$POD" --patch '{"metadata": {"finalizers": null}}'

  await_rollout
  expect "the new pod's image" localhost/furrow:next pod_field '.spec.containers[0].image'
  await_condition upgrade Ready
  await_log "Applied: "
  expect "what was left for the new pod" '*Applied: 1 to add, 0 to change, 0 to destroy*' system logs "$POD"
  # Each object exists once, and the state knows it.
  expect "the first network" "$(id_in_state upgrade before)" vpcs_with_cidr 10.1.0.0/16
  expect "the queue" "$(id_in_state upgrade during | sed 's/[][]/\\&/g')" queues
  expect "the last network" "$(id_in_state upgrade after)" vpcs_with_cidr 10.2.0.0/16
  await "the locks to be released" expect "the locks" '' locked_states
}

the_new_pod_destroys_what_the_old_one_made() {
  quietly kubectl delete workspace web --timeout 5m
  expect "the server" '*<name>terminated</name>*' ec2 DescribeInstances "InstanceId.1=$SERVER"
  expect "the new pod's restarts" 0 pod_field '.status.containerStatuses[0].restartCount'
}

CHECKS=(
  the_pod_is_restricted
  probes_answer_on_both_families
  the_plugin_in_the_image_runs
  a_workspace_is_applied
  drift_is_seen_and_repaired
  a_provisioner_runs_under_landlock
  an_upgrade_during_an_apply_loses_nothing
  the_new_pod_destroys_what_the_old_one_made
)

# The failure is printed last, after the description of the cluster.
report_failure() {
  set +e
  describe_cluster >&3 2>&3
  echo >&3
  cat "$SCRATCH/errors" >&3
  echo "pod: $passed passed, 1 failed"
}

passed=0
exec 3>&2 2>"$SCRATCH/errors"
trap report_failure EXIT
say "Starting a cluster with a kubelet, and the AWS emulator"
start_cluster
start_emulator
say "Installing the chart"
install_operator
for check in "${CHECKS[@]}"; do
  say "Checking that ${check//_/ }"
  $check
  passed=$((passed + 1))
done
trap - EXIT
say Done
echo "pod: $passed passed, 0 failed"
