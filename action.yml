name: Waybill
description: Checks a pull request, shows whether its tests need it, and holds edits to tests for a maintainer.
inputs:
  public-key:
    description: What `waybill keys` prints. With it, published receipts are verified, and no check is run.
    default: ""
  require:
    description: The proof that a change to code must have, `covered` or `proven`.
    default: ""
  token:
    description: Reads reviews and writes the comment. The checks never get it.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - name: Build Waybill
      shell: bash
      working-directory: ${{ github.action_path }}
      run: node scripts/ready.mjs
    - name: Check
      if: inputs.public-key == ''
      shell: bash
      env:
        XDG_STATE_HOME: ${{ runner.temp }}/waybill
      # The next step reports a check that did not end.
      run: node "$GITHUB_ACTION_PATH/dist/cli/main.js" github check || true
    - name: Report
      shell: bash
      env:
        XDG_STATE_HOME: ${{ runner.temp }}/waybill
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_PUBLIC_KEY: ${{ inputs.public-key }}
        INPUT_REQUIRE: ${{ inputs.require }}
      run: node "$GITHUB_ACTION_PATH/dist/cli/main.js" github report
