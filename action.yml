name: rewyn-policy
description: Decide a release from its eval results, with a job summary and annotations.
branding: {icon: shield, color: blue}

inputs:
  results:
    description: Results files or folders, one a line. SUITE=PATH names a suite.
  policy:
    description: A policy file, or builtin:NAME.
    default: policy.yaml
  baseline:
    description: Earlier results to compare with, one a line.
  arguments:
    description: More arguments for `rewyn-policy check`, one a line, such as --subject=model.bin.
  extras:
    description: Optional parts to install, such as keyless or anthropic,openai.
  install-only:
    description: If true, only put `rewyn-policy` on PATH, for steps of your own.
    default: "false"

outputs:
  verdict:
    description: pass, fail, inconclusive or error.
    value: ${{ steps.check.outputs.verdict }}

runs:
  using: composite
  steps:
    - name: Install rewyn-policy
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: |
        home="$RUNNER_TEMP/rewyn-policy"
        python3 -m venv "$home"
        "$home/bin/pip" install --quiet "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"
        mkdir -p "$home/command"
        ln -sf "$home/bin/rewyn-policy" "$home/command/"
        echo "$home/command" >> "$GITHUB_PATH"

    # Inputs reach the script as variables, never as text in it, so none can run as a command.
    - name: Check
      id: check
      if: inputs.install-only != 'true'
      shell: bash
      env:
        RESULTS: ${{ inputs.results }}
        POLICY: ${{ inputs.policy }}
        BASELINE: ${{ inputs.baseline }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        arguments=("--policy=$POLICY")
        add() { while IFS= read -r line; do [ -z "$line" ] || arguments+=("$1$line"); done <<< "$2"; }
        add --baseline= "$BASELINE"
        add "" "$ARGUMENTS"
        arguments+=(--)
        add "" "$RESULTS"
        rewyn-policy check "${arguments[@]}" && code=0 || code=$?
        verdicts=(pass fail error inconclusive)
        echo "verdict=${verdicts[$code]:-error}" >> "$GITHUB_OUTPUT"
        exit "$code"
