# Reviews every push to a pull request from one of this repository's own branches.
# Save as .github/workflows/demur.yml. The action needs no checkout.
name: demur

on:
  pull_request:
    types: [opened, reopened, synchronize, ready_for_review]

permissions: {}

jobs:
  review:
    # Drafts, forks and bots are skipped. For forks and bots, add demur-forks.yml.
    if: >-
      !github.event.pull_request.draft &&
      github.event.pull_request.head.repo.full_name == github.repository &&
      github.event.pull_request.user.type != 'Bot'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    concurrency:
      group: demur-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    permissions:
      contents: write # GitHub requires it to resolve a thread. With read, everything else still works.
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
