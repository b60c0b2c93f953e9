# To change it, save a copy as .claude/orchd/pipelines/build-and-review.yaml.
name: build-and-review
description: Build, check and review a task on a branch of its own, going back until both pass.
worktree: true
steps:
  - id: build
    agent: generalist
    prompt: |
      {{ task }}

      Add the tests that it needs. The project's checks and a review follow your work.

  - id: checks
    needs: [build]
    uses: checks
    on_failure: {redo: build, max: 5}

  - id: changes
    needs: [checks]
    # Nested in a run with no worktree, it has no ORCHD_BASE, and nothing is committed.
    run: git diff --no-ext-diff --no-color --stat --patch "${ORCHD_BASE:-HEAD}" -- && git status --short

  - id: review
    needs: [changes]
    agent: code-quality-reviewer
    tools: [Read, Grep, Glob]
    prompt: |
      Review the changes that were made for this task:

      {{ task | fenced }}

      Their diff is the report of the step `changes`, and the project's checks pass. Read the files around
      them as you need. Ask for changes only for a fault that should keep the work from being merged.
    output:
      type: object
      required: [verdict, findings]
      properties:
        verdict: {enum: [approved, changes_requested]}
        findings: {type: string, description: "Each fault, with its file and what to change. Empty if there is none."}
    expect: output.verdict == "approved"
    on_failure: {redo: build, max: 2}
