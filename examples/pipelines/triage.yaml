name: triage
description: Find out whether a report is a bug, then fix it or draft an answer.
steps:
  - id: scratch
    run: mktemp -d
  - id: classify
    needs: [scratch]
    agent: debug-investigator
    prompt: "Decide whether this report shows a bug, and change nothing. {{ task | fenced }}"
    output:
      type: object
      additionalProperties: false
      required: [kind]
      properties:
        kind: {enum: [bug, question]}
  - id: fix
    needs: [classify]
    when: steps.classify.output.kind == "bug"
    pipeline: until-green
    prompt: "Fix this bug, with a test. {{ steps.classify.report | fenced }}"
  - id: answer
    needs: [classify]
    when: steps.classify.output.kind == "question"
    agent: generalist
    prompt: "Draft an answer to this question. {{ task | fenced }}"
  - id: count-words
    needs: [fix, answer]
    allow_failure: true
    env:
      SCRATCH: "{{ steps.scratch.report }}"
      TEXT: "{{ steps.answer.report | default('') }}"
    run: printf %s "$TEXT" > "$SCRATCH/answer.md" && wc -w < "$SCRATCH/answer.md"
  - id: tidy
    needs: [count-words]
    always: true
    when: steps.scratch.status == "completed"
    run: rm -r {{ steps.scratch.report }}
