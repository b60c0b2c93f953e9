# The commands have no entry, so they really run.
classify:
  - {report: It works as designed., output: {kind: question}}
answer:
  - report: Coupons apply before tax.
