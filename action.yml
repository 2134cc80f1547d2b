name: wasmbench
description: Compares a pull request's WebAssembly with its base, and fails if it got worse.
inputs:
  path:
    description: The suite.
    default: .
  mode:
    description: "`compare` measures the base too. `snapshot` checks the committed wasmbench.snap."
    default: compare
  args:
    description: More arguments for wasmbench, quoted as in a shell.
    default: ""
  base:
    description: The branch or commit to compare with. The default is the pull request's base, or the commit before a push.
    default: ""
  version:
    description: The release to install. The default is the tag that this action is used at, or else the latest.
    default: ""
  releases:
    description: Where the releases are. The default is this action's repository.
    default: ""
runs:
  using: composite
  steps:
    - name: Install wasmbench
      shell: bash
      env:
        RELEASES: ${{ inputs.releases || format('https://github.com/{0}/releases', github.action_repository) }}
        VERSION: ${{ inputs.version }}
        ACTION_REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/action/install"'
    - name: Judge the change
      shell: bash
      env:
        SUITE: ${{ inputs.path }}
        ARGS: ${{ inputs.args }}
        MODE: ${{ inputs.mode }}
        BASE: ${{ inputs.base }}
        EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        EVENT_HEAD: ${{ github.event.pull_request.head.sha }}
      run: '"$GITHUB_ACTION_PATH/action/compare"'
