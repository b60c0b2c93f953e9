name: port-modules
description: List the modules to change, and work on each until the checks pass.
inputs:
  limit: {type: integer, minimum: 1, default: 20}
steps:
  - id: plan
    agent: generalist
    prompt: "List up to {{ vars.limit }} modules that must change for this task, and change nothing: {{ task }}"
    output:
      type: object
      additionalProperties: false
      required: [modules]
      properties:
        modules: {type: array, items: {type: string}}
  - id: port
    needs: [plan]
    for_each: steps.plan.output.modules[:vars.limit]
    # The items share one folder, so one item's checks would see another's half-done work.
    parallel: 1
    pipeline: until-green
    prompt: "{{ task }}, in {{ item }} only"
  - id: notes
    needs: [port]
    when: steps.port.items | length > 0
    agent: generalist
    prompt: |
      Add an entry to CHANGELOG.md for this work: {{ task }}
      {% for done in steps.port.items %}
      {{ done.item }}: {{ done.steps.work.report | fenced }}
      {% endfor %}
