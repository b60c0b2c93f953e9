name: until-green
description: Work on the task, run the project's checks, and go back until they pass.
steps:
  - id: work
    agent: generalist
  - id: checks
    needs: [work]
    uses: checks
    on_failure: {redo: work, max: 9}
