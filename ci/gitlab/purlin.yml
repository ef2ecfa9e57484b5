# Previews a stack on a merge request, and applies that plan when it is merged.
# Include this file. The jobs' image needs purlin, curl and jq, and GITLAB_TOKEN needs the scope `api`.

.purlin:
  variables:
    PURLIN_CI_STACK: prod
    PURLIN_CI_FOLDER: .
    # Such as `--all` or `--manifest dist`.
    PURLIN_CI_FLAGS: ""
    PURLIN_CI_PREVIEW_JOB: purlin-preview

purlin-preview:
  extends: .purlin
  stage: test
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - |
      status=0
      # shellcheck disable=SC2086
      env -u GITLAB_TOKEN -u PURLIN_SIGNING_KEY purlin preview -C "$PURLIN_CI_FOLDER" --stack "$PURLIN_CI_STACK" \
        $PURLIN_CI_FLAGS --save-plan "$CI_PROJECT_DIR/purlin-plan.json" --format markdown >purlin-comment.md || status=$?
      # A failure is posted too, in place of a preview that no longer holds.
      if [ -s purlin-comment.md ]; then purlin comment purlin-comment.md; fi
      if [ "$status" != 0 ]; then exit "$status"; fi
      if [ -n "${PURLIN_SIGNING_KEY:-}" ]; then purlin plan sign purlin-plan.json; fi
  artifacts:
    paths: [purlin-plan.json]
    expire_in: 30 days

purlin-apply:
  extends: .purlin
  stage: deploy
  resource_group: purlin-$PURLIN_CI_STACK
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - |
      api() {
        echo "Authorization: Bearer $GITLAB_TOKEN" |
          curl --silent --show-error --fail --location --retry 3 --header @- "$CI_API_V4_URL/projects/$CI_PROJECT_ID/$1"
      }
      need() { if [ -z "$1" ]; then echo "$2" >&2; exit 1; fi; }
      request=$(api "repository/commits/$CI_COMMIT_SHA/merge_requests" | jq 'map(select(.state == "merged"))[0].iid // empty')
      need "$request" "No merge request brought the commit $CI_COMMIT_SHA, so there is no plan."
      pipeline=$(api "merge_requests/$request" | jq '.head_pipeline.id // empty')
      need "$pipeline" "The merge request !$request has no pipeline."
      job=$(api "pipelines/$pipeline/jobs?per_page=100&scope=success" |
        jq --arg name "$PURLIN_CI_PREVIEW_JOB" 'map(select(.name == $name))[0].id // empty')
      need "$job" "The job $PURLIN_CI_PREVIEW_JOB did not succeed for the merge request !$request."
      plan=$(mktemp)
      api "jobs/$job/artifacts/purlin-plan.json" >"$plan"
      # shellcheck disable=SC2086
      env -u GITLAB_TOKEN -u PURLIN_SIGNING_KEY purlin up -C "$PURLIN_CI_FOLDER" --stack "$PURLIN_CI_STACK" \
        $PURLIN_CI_FLAGS --plan "$plan" --yes
