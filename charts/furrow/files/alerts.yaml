# A rule file for Prometheus. The chart replaces job="furrow" with the value of metrics.job.
groups:
  - name: furrow
    rules:
      - alert: FurrowDown
        expr: absent(furrow_leader{job="furrow"} == 1)
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Furrow has no leader, so nothing is checked or applied.
          description: Look at the operator's pod and its log.

      - alert: FurrowWorkspaceStalled
        expr: |
          max by (namespace, name) (furrow_workspace_stalled{job="furrow"}) == 1
          unless on (namespace, name) furrow_workspace_policy_denied{job="furrow"} == 1
          unless on (namespace, name) furrow_workspace_suspended{job="furrow"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Workspace {{ $labels.namespace }}/{{ $labels.name }} is stalled until somebody acts.
          description: kubectl describe workspace -n {{ $labels.namespace }} {{ $labels.name }}

      # The query drops the label `reason`, because each change of reason would restart the hour.
      - alert: FurrowWorkspaceNotReady
        expr: |
          max by (namespace, name) (furrow_workspace_ready{job="furrow"}) == 0
          unless on (namespace, name) furrow_workspace_stalled{job="furrow"} == 1
          unless on (namespace, name) furrow_workspace_awaiting_approval{job="furrow"} == 1
          unless on (namespace, name) furrow_workspace_outside_window{job="furrow"} == 1
          unless on (namespace, name) furrow_workspace_suspended{job="furrow"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Workspace {{ $labels.namespace }}/{{ $labels.name }} has not been ready for an hour.
          description: kubectl describe workspace -n {{ $labels.namespace }} {{ $labels.name }}

      - alert: FurrowWorkspaceDrifted
        expr: |
          max by (namespace, name) (furrow_workspace_drifted{job="furrow"}) == 1
          unless on (namespace, name) furrow_workspace_suspended{job="furrow"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The resources of Workspace {{ $labels.namespace }}/{{ $labels.name }} were changed outside Furrow.
          description: kubectl furrow drift -n {{ $labels.namespace }} {{ $labels.name }}

      - alert: FurrowWorkspaceUnstable
        expr: |
          max by (namespace, name) (furrow_workspace_unstable{job="furrow"}) == 1
          unless on (namespace, name) furrow_workspace_suspended{job="furrow"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Workspace {{ $labels.namespace }}/{{ $labels.name }} has changes that do not last, and has stopped applying them.
          description: kubectl furrow why -n {{ $labels.namespace }} {{ $labels.name }}

      - alert: FurrowApprovalWaiting
        expr: |
          max by (namespace, name) (furrow_workspace_awaiting_approval{job="furrow"}) == 1
          unless on (namespace, name) furrow_workspace_suspended{job="furrow"} == 1
        for: 1d
        labels: {severity: info}
        annotations:
          summary: A plan of Workspace {{ $labels.namespace }}/{{ $labels.name }} has waited a day for approval.
          description: kubectl furrow plan -n {{ $labels.namespace }} {{ $labels.name }}

      - alert: FurrowPolicyDenied
        expr: |
          max by (namespace, name) (furrow_workspace_policy_denied{job="furrow"}) == 1
          unless on (namespace, name) furrow_workspace_suspended{job="furrow"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A PlanPolicy denies the plan of Workspace {{ $labels.namespace }}/{{ $labels.name }}.
          description: kubectl furrow plan -n {{ $labels.namespace }} {{ $labels.name }}

      - alert: FurrowWindowWaiting
        expr: |
          max by (namespace, name) (furrow_workspace_outside_window{job="furrow"}) == 1
          unless on (namespace, name) furrow_workspace_suspended{job="furrow"} == 1
        for: 7d
        labels: {severity: info}
        annotations:
          summary: A plan of Workspace {{ $labels.namespace }}/{{ $labels.name }} has waited a week for a window.
          description: kubectl describe workspace -n {{ $labels.namespace }} {{ $labels.name }}

      - alert: FurrowArchiveFailing
        expr: increase(furrow_archive_failures_total{job="furrow"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: The record of an apply could not be written to the archive bucket.
          description: The Workspace's Event RunNotArchived says why. The operator's log has the record.

      # A Workspace that is not ready has an alert of its own.
      - alert: FurrowCheckOverdue
        expr: |
          time() - max by (namespace, name) (furrow_workspace_last_check_timestamp_seconds{job="furrow"})
            > 3 * max by (namespace, name) (furrow_workspace_interval_seconds{job="furrow"})
          and on (namespace, name) furrow_workspace_ready{job="furrow"} == 1
          unless on (namespace, name) furrow_workspace_suspended{job="furrow"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Workspace {{ $labels.namespace }}/{{ $labels.name }} has missed three checks, so drift would go unseen.
          description: Raise the chart's concurrency or budgets.providerMemory, or give the operator more CPU. The Workspace's conditions Waiting and Overdue say more.
