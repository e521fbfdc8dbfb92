apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
# Only the test and its pods can reach this address.
address: fd00:1::1
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
# The default is a folder of the machine, which the kubelet would create.
volumePluginDir: /run/cluster/volume-plugins
# Pods get no name server, because they have nothing to look up.
resolvConf: ""
# A nearly full disk must not evict the pod, or delete images that cannot be pulled again.
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
# These keep the kubelet away from the machine's cgroups and kernel settings.
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
featureGates: {KubeletInUserNamespace: true}
