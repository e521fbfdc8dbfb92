{{- with include "furrow.admissionPolicy" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "furrow.metadataOf" (dict "root" $ "name" .) | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    # The definition of an Approval refuses every edit to its spec.
    resourceRules:
      - {apiGroups: [furrow.dev], apiVersions: ["*"], resources: [approvals], operations: [CREATE]}
  validations:
    - expression: object.spec.approver == request.userInfo.username
      messageExpression: "'spec.approver must be your own name, which is ' + request.userInfo.username"
      reason: Forbidden
    - expression: >-
        !object.spec.?overrideWindow.orValue(false) || authorizer.group('furrow.dev').resource('approvals')
        .namespace(request.namespace).check('override-window').allowed()
      message: spec.overrideWindow needs the verb override-window on approvals in this namespace
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "furrow.metadataOf" (dict "root" $ "name" .) | nindent 2 }}
spec:
  policyName: {{ quote . }}
  validationActions: [Deny]
{{- end }}
