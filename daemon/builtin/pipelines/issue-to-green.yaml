name: issue-to-green
description: Take a GitHub issue to a pull request that a person only has to merge.
steps:
  - id: open
    pipeline: issue-to-pr
    # A nested pipeline sees only the values that it is given.
    with:
      issue_number: "{{ vars.issue_number }}"
      issue_title: "{{ vars.issue_title }}"
      issue_body: "{{ vars.issue_body }}"
      issue_type: "{{ vars.issue_type }}"
      repository: "{{ vars.repository }}"
      branch_name: "{{ vars.branch_name }}"
      base_remote: "{{ vars.base_remote }}"
      base_branch: "{{ vars.base_branch }}"
  - id: green
    needs: [open]
    pipeline: fix-pr
