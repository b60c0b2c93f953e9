name: review-loop
description: Build, check and review, going back until both pass and a person agrees.
budget: {tokens: 500000}
steps:
  - id: build
    agent: generalist
  - id: checks
    needs: [build]
    uses: checks
    on_failure: {redo: build, max: 3}
  - id: review
    needs: [checks]
    agent: code-quality-reviewer
    prompt: "Review the uncommitted changes, which were made for this task: {{ task }}"
    output:
      type: object
      additionalProperties: false
      required: [verdict]
      properties:
        verdict: {enum: [approved, changes_requested]}
    expect: output.verdict == "approved"
    on_failure: {redo: build, max: 2}
  - id: sign-off
    needs: [review]
    approval: Keep these changes?
    on_failure: {redo: build, max: 5}
