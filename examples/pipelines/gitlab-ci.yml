# Copy wait-for-verdict to ci/, and set GREENFLAG_SERVER and a masked GREENFLAG_TOKEN in the CI/CD variables.
verdict:
  stage: test
  image: alpine:3
  timeout: 70m
  script:
    - apk add --no-cache curl jq
    - ci/wait-for-verdict "$CI_PROJECT_PATH" "$CI_PIPELINE_ID"

release:
  stage: deploy
  needs: [verdict]
  script:
    - ./release.sh
