name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Two nights at once would each save a state that lacks the other.
concurrency: nightly

jobs:
  nightly:
    name: Agones ${{ matrix.agones }}, ${{ matrix.gates }} gates
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        agones: ["1.62.0", "1.61.0", "1.60.0", "1.58.0"]
        gates: [default, inverted, processor]
        include:
          - gates: inverted
            feature-gates: >-
              CountsAndLists=false FleetAutoscaleRequestMetaData=false GKEAutopilotExtendedDurationPods=false
              ScheduledAutoscaler=false SidecarContainers=false
              Example=true PlayerAllocationFilter=true PlayerTracking=true WasmAutoscaler=true
          # CountsAndLists is always on from 1.62. RollingUpdateSurge is new there.
          - gates: inverted
            agones: "1.62.0"
            feature-gates: >-
              FleetAutoscaleRequestMetaData=false GKEAutopilotExtendedDurationPods=false
              ScheduledAutoscaler=false SidecarContainers=false
              Example=true PlayerAllocationFilter=true PlayerTracking=true RollingUpdateSurge=true WasmAutoscaler=true
          - gates: processor
            feature-gates: ProcessorAllocator=true
    env:
      STATE: nightly-${{ matrix.agones }}-${{ matrix.gates }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Bring back the earlier nights
        uses: actions/cache/restore@v4
        with:
          path: reports/nightly
          key: ${{ env.STATE }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ${{ env.STATE }}-
      - name: Put away the last night's results, lest they pass for tonight's
        run: rm -rf reports/nightly/{summary.md,index.html,allure-results}
      - name: Run the suites
        timeout-minutes: 170
        env:
          AGONES: ${{ matrix.agones }}
          FEATURE_GATES: ${{ matrix.feature-gates }}
        # The runner's own limit kills within seconds. After SIGTERM the suite under way still writes its report.
        run: timeout --foreground 160m make nightly CLUSTER=kind CHAOS_MESH=2.8.3 ARGS=--keep=3
      - name: Write the job's summary
        if: always()
        run: (cat reports/nightly/summary.md || echo "The night did not start.") >> "$GITHUB_STEP_SUMMARY"
      - name: Upload the reports
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: ${{ env.STATE }}-${{ github.run_attempt }}
          path: reports/nightly
          retention-days: 14
      - name: Keep tonight for the next
        if: always()
        uses: actions/cache/save@v4
        with:
          path: reports/nightly
          key: ${{ env.STATE }}-${{ github.run_id }}-${{ github.run_attempt }}
