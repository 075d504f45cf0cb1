# Reviews a pull request from a fork or a bot, once each time that a maintainer adds the label `demur`.
# Save as .github/workflows/demur-forks.yml on your default branch. In a public repository, an Actions
# policy must allow the event pull_request_target.
#
# That event runs your copy of this file with your secrets. This is safe only while no step checks out or
# runs the branch. The action needs no checkout: add none to this job.
name: demur for forks

on:
  pull_request_target:
    types: [labeled]
    branches: [main] # The config comes from the base commit, so list only protected branches.

permissions: {}

jobs:
  review-fork:
    if: github.event.label.name == 'demur'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    concurrency:
      group: demur-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    permissions:
      contents: read
      pull-requests: write
    steps:
      - id: demur
        uses: OWNER/demur@main # Pin this to a full commit hash: the action sees your keys.
        with:
          # Leave this out to use the panel in the base commit's demur.toml.
          seats: openai:gpt-6.1-sol anthropic:claude-sonnet-5-5
          max-cost: "2.00"
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

      - name: Keep the reports
        if: ${{ !cancelled() && steps.demur.outputs.reports }}
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: demur-${{ steps.demur.outputs.case }}
          path: ${{ steps.demur.outputs.reports }}
