name: purlin
description: Previews a stack on a pull request, and applies that plan when it is merged

inputs:
  command:
    description: "`preview` on the pull request, or `apply` once it is merged"
    required: true
  stack:
    description: The stack's name
    required: true
  work-dir:
    description: The folder of the project or application
    default: .
  all:
    description: "`true` for this stack of every project in the application"
    default: "false"
  manifests:
    description: Files or folders of manifests, as seen from `work-dir`, one on each line
    default: ""
  signing-key:
    description: A private key in PEM, to sign the plan with
    default: ""
  github-token:
    description: "It needs `pull-requests: write` for a preview, and `actions: read` to apply"
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - id: purlin
      shell: bash
      working-directory: ${{ inputs.work-dir }}
      run: '"$GITHUB_ACTION_PATH/run"'
      env:
        PURLIN_CI_COMMAND: ${{ inputs.command }}
        PURLIN_CI_STACK: ${{ inputs.stack }}
        PURLIN_CI_FOLDER: ${{ inputs.work-dir }}
        PURLIN_CI_ALL: ${{ inputs.all }}
        PURLIN_CI_MANIFESTS: ${{ inputs.manifests }}
        PURLIN_CI_SIGNING_KEY: ${{ inputs.signing-key }}
        PURLIN_CI_TOKEN: ${{ inputs.github-token }}
    - if: inputs.command == 'preview'
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.purlin.outputs.artifact }}
        path: ${{ steps.purlin.outputs.plan }}
        if-no-files-found: error
        overwrite: true
