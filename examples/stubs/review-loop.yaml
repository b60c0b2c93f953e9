# The checks fail once, and then the reviewer asks for one change.
build:
  - report: Added the endpoint.
  - report: Fixed the failing test.
  - report: An empty cart now gives 400.
checks:
  - {status: failed, report: "test cart::total ... FAILED"}
  - {status: completed}
review:
  - {report: An empty cart is not handled., output: {verdict: changes_requested}}
  - {report: Looks right., output: {verdict: approved}}
