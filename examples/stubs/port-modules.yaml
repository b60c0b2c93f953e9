plan:
  - output: {modules: [cart, orders, billing]}
port/work:
  - report: Ported it.
port/checks:
  - status: completed
# Only the second module needs another round.
port[1]/checks:
  - {status: failed, report: "orders.rs:12: mismatched types"}
  - {status: completed}
notes:
  - report: Wrote the entry.
