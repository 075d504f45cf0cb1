# No expression appears in a `run`: every value arrives as a variable, so none can become code.
# No step reads or runs anything in the job's workspace, which may hold the branch under review.
name: demur
description: Models from different labs review a pull request and cross-examine each other's findings.
branding:
  icon: message-square
  color: purple

inputs:
  seats:
    description: Seat names or models, separated by spaces, commas or lines. By default, the config's panel.
    default: ""
  config:
    description: The config file's path in the base commit. By default demur.toml, if there is one.
    default: ""
  rubric:
    description: A built-in rubric, or a file's path in the base commit.
    default: ""
  focus:
    description: A concern to add to the rubric.
    default: ""
  rounds:
    description: Rounds after the sealed one.
    default: ""
  fail-on:
    description: The least severity that fails the step (blocker, major, minor or never). By default the config's, or major.
    default: ""
  max-cost:
    description: The most that one run may spend, in US dollars.
    default: ""
  post:
    description: Whether to keep the findings on the pull request, which needs write permission for pull-requests.
    default: "true"
  label:
    description: Adding this label allows one review of a pull request from a fork or a bot.
    default: demur
  github-token:
    description: Fetches the commits, reads the pull request and posts the review.
    default: ${{ github.token }}

outputs:
  verdict:
    description: pass, fail, contested, incomplete, waiting or nothing_to_review. Empty when no case was opened.
    value: ${{ steps.review.outputs.verdict }}
  case:
    description: The case's id.
    value: ${{ steps.review.outputs.case }}
  exit-code:
    description: The exit code of demur, which is also the step's.
    value: ${{ steps.review.outputs.exit-code }}
  reports:
    description: The folder that holds the four reports.
    value: ${{ steps.review.outputs.reports }}
  json:
    description: The path of the outcome as JSON.
    value: ${{ steps.review.outputs.json }}
  markdown:
    description: The path of the Markdown report.
    value: ${{ steps.review.outputs.markdown }}
  html:
    description: The path of the HTML page.
    value: ${{ steps.review.outputs.html }}
  sarif:
    description: The path of the SARIF file.
    value: ${{ steps.review.outputs.sarif }}
  store:
    description: The folder that holds the case's record, for --store.
    value: ${{ steps.review.outputs.store }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
      with:
        python-version: "3.11"
        update-environment: false

    - id: install
      name: Install demur
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        venv=$(mktemp -d "$RUNNER_TEMP/demur-venv.XXXXXX")
        "$PYTHON" -I -m venv "$venv"
        install=("$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check --no-compile --no-deps)
        "${install[@]}" --require-hashes --only-binary :all: -r action.lock
        "${install[@]}" --no-build-isolation .
        echo "python=$venv/bin/python" >> "$GITHUB_OUTPUT"

    - id: review
      name: Review the pull request
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_SEATS: ${{ inputs.seats }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_RUBRIC: ${{ inputs.rubric }}
        INPUT_FOCUS: ${{ inputs.focus }}
        INPUT_ROUNDS: ${{ inputs.rounds }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_MAX_COST: ${{ inputs.max-cost }}
        INPUT_POST: ${{ inputs.post }}
        INPUT_LABEL: ${{ inputs.label }}
      run: |
        cd "$RUNNER_TEMP"
        exec "$PYTHON" -I "$GITHUB_ACTION_PATH/scripts/action_review.py"
