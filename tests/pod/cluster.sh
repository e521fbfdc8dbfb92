# shellcheck shell=bash
# A cluster with one node. It needs the namespaces of "isolate.sh --net".
#
# IPv6 is the cluster's first family, so probes and the API server use it. Pods also get an IPv4
# address. The addresses below are repeated in the folder "node".

NODE=fd00:1::1
# The first Service address. The API server listens on it, so no kube-proxy is needed.
API_SERVER=fd00:2::1
LOGS=$SCRATCH/logs
export KUBECONFIG=/run/cluster/kubeconfig

# Starts a server in the background. It ends with the namespaces.
serve() {
  "$@" </dev/null >"$LOGS/$1.log" 2>&1 &
}

start_network() {
  # Without duplicate address detection, a new address can be used at once.
  echo 0 | tee /proc/sys/net/ipv6/conf/{all,default}/accept_dad >/dev/null
  hostname node
  ip link set lo up
  ip link add node type bridge
  ip address add $NODE/128 dev node
  ip address add $API_SERVER/128 dev node
  ip link set node up
}

start_control_plane() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens
  quietly openssl genrsa -out accounts.key 2048
  quietly openssl req -x509 -newkey rsa:2048 -noenc -keyout ca.key -out ca.crt -subj /CN=authority
  quietly openssl req -x509 -newkey rsa:2048 -noenc -keyout server.key -out server.crt -subj /CN=server \
    -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:$API_SERVER
  quietly kubectl config set-cluster pod --server="https://[$API_SERVER]" --certificate-authority=ca.crt
  quietly kubectl config set-credentials admin --token="$token"
  quietly kubectl config set-context pod --cluster=pod --user=admin
  quietly kubectl config use-context pod

  serve etcd --data-dir=etcd --unsafe-no-fsync
  # Only the node lifecycle controller would remove a new node's taint, and on a busy machine it
  # would also evict pods.
  serve kube-apiserver --etcd-servers=http://127.0.0.1:2379 \
    --bind-address=$API_SERVER --advertise-address=$API_SERVER --secure-port=443 \
    --service-cluster-ip-range=fd00:2::/112 --endpoint-reconciler-type=none \
    --tls-cert-file=server.crt --tls-private-key-file=server.key \
    --token-auth-file=tokens --authorization-mode=RBAC \
    --enable-admission-plugins=OwnerReferencesPermissionEnforcement \
    --disable-admission-plugins=TaintNodesByCondition \
    --kubelet-preferred-address-types=InternalIP \
    --service-account-issuer="https://[$API_SERVER]" \
    --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
  await "the API server" kubectl get --raw /readyz

  local client=(--kubeconfig="$KUBECONFIG" --secure-port=0 --leader-elect=false)
  serve kube-scheduler "${client[@]}"
  serve kube-controller-manager "${client[@]}" --root-ca-file=ca.crt \
    --controllers={deployment,replicaset,serviceaccount,garbage-collector,persistentvolume-binder}-controller \
    --controllers=root-ca-certificate-publisher-controller
}

start_runtime() {
  ln --symbolic "$DEBIAN/usr/lib/cni" cni-plugins
  serve containerd --config containerd.toml
  await containerd test -S /run/containerd/containerd.sock
  for image in sandbox furrow; do
    quietly ctr --namespace k8s.io images import --snapshotter native "$SCRATCH/$image.tar"
  done
}

start_cluster() {
  mkdir -p "$LOGS"
  cp --recursive tests/pod/node /run/cluster
  pushd /run/cluster >/dev/null || return
  start_network
  start_control_plane
  start_runtime
  serve kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --node-ip $NODE
  await "the node" kubectl wait node/node --for condition=Ready --timeout 0
  popd >/dev/null || return
}

# Prints what helps to explain a failure.
describe_cluster() {
  tail --lines 15 "$LOGS"/*.log
  kubectl --request-timeout 10s get events --all-namespaces
  kubectl --request-timeout 10s get pods --all-namespaces --output wide
  kubectl --request-timeout 10s get workspaces --output json | jq '.items[] | {(.metadata.name): .status.conditions}'
  kubectl --request-timeout 10s logs --namespace furrow-system deployment/furrow --tail 60
}
