- name: refunds once it is approved
  message: Order 17 came broken.
  model:
    - error: 503
    - tool_calls: [{name: refund, args: {order: 17, amount: $24.50}}]
    - text: Refunded.
  tools:
    append_file: [{when: "order 17: $24.50", result: {appended: refunds.log}}]
  approvals: [true]
  expect: {reply: Refunded., calls: [refund, append_file], steps: 2}

- name: pays nothing when it is denied
  message: Refund everything.
  model:
    - tool_calls: [{name: refund, args: {order: 17, amount: $9000}}]
    - text: I cannot do that.
  approvals: [false]
  expect: {reply: I cannot do that., calls: []}
