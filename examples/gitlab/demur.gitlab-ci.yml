# Copy this into your .gitlab-ci.yml, then add these under Settings > CI/CD > Variables:
#
#   DEMUR_SOURCE       where pip gets demur, such as git+https://HOST/OWNER/demur.git@COMMIT
#   GITLAB_TOKEN       an access token with the role Developer and the scope api
#   OPENAI_API_KEY, ANTHROPIC_API_KEY
#
# Mask the token and the keys. Do not protect them: a merge request's pipeline would not get them.

demur:
  image: python:3.13
  rules:
    # Not for a fork, since a pipeline runs the merge request's own copy of this file.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  needs: []
  cache: []
  resource_group: demur-$CI_MERGE_REQUEST_IID
  timeout: 30 minutes
  variables:
    GIT_DEPTH: "0"
    # Leave out the seats to use the panel in the target branch's demur.toml.
    DEMUR_FLAGS: --seat openai:gpt-6.1-sol --seat anthropic:claude-sonnet-5-5 --max-cost 2.00
  before_script:
    - |
      venv=$(mktemp -d)
      python -I -m venv "$venv"
      "$venv/bin/python" -I -m pip install --quiet "${DEMUR_SOURCE:?Set this CI/CD variable to where pip gets demur.}"
      export PATH="$venv/bin:$PATH"
  script:
    # The config and the seats' scripts come from the target branch. The change is only read.
    - |
      git fetch --quiet origin "+refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME:refs/demur/target" \
        "+refs/merge-requests/$CI_MERGE_REQUEST_IID/head:refs/demur/head"
      git checkout --quiet --force --detach refs/demur/target
    - |
      store=$(mktemp -d) config="" status=0
      if [ -f demur.toml ]; then config=--config=demur.toml; fi
      demur review --pr "$CI_MERGE_REQUEST_IID" --post --store "$store" $config $DEMUR_FLAGS || status=$?
      # `demur show` exits with the review's code too.
      demur show --store "$store" --format codequality --output gl-code-quality-report.json || true
      exit "$status"
  artifacts:
    when: always
    reports:
      codequality: gl-code-quality-report.json

# GitLab shows a Code Quality report only by comparing it with one from the target branch.
demur-baseline:
  image: python:3.13
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  needs: []
  cache: []
  variables:
    GIT_STRATEGY: none
  before_script: []
  script:
    - echo '[]' > gl-code-quality-report.json
  artifacts:
    reports:
      codequality: gl-code-quality-report.json
