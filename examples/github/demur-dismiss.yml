# Runs demur.yml again when someone with write access replies `/demur dismiss REASON`, so that its check
# can turn green. Save as .github/workflows/demur-dismiss.yml.
#
# Keep this apart from demur.yml. There, any other comment would skip the review job, and GitHub counts a
# skipped job as passed.
name: demur dismiss

on:
  pull_request_review_comment:
    types: [created]

permissions: {}

jobs:
  rerun:
    if: >-
      startsWith(github.event.comment.body, '/demur dismiss') &&
      github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 40
    concurrency:
      group: demur-dismiss-${{ github.event.pull_request.number }}
    permissions:
      actions: write
      checks: read
    steps:
      - name: Run the review again
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          AUTHOR: ${{ github.event.comment.user.login }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
        run: |
          access=$(gh api "repos/$GH_REPO/collaborators/$AUTHOR/permission" --jq .permission)
          if [ "$access" != admin ] && [ "$access" != write ]; then
            echo "$AUTHOR has no write access, so nothing is dismissed."
            exit 0
          fi
          run=$(gh run list --workflow demur.yml --commit "$COMMIT" --limit 1 --json databaseId --jq '.[].databaseId')
          gh run watch "$run" > /dev/null
          gh run rerun "$run"
