- name: refunds what the manager allows, and is steered while it waits for the bank
  message: My order came broken.
  model:
    - error: 503
    - {when: order 17, tool_calls: [{name: refund, args: {order: 17, amount: $80}}]}
    - tool_calls: [{name: await_payment}]
    - {when: Say sorry, text: Sorry. We have refunded $40.}
  tools:
    append_file: [{when: "order 17: $40", result: {appended: refunds.log}}]
  approvals: [{answer: 17}, {set: {amount: $40}}]
  send:
    - {steer: "Say sorry, too.", during: receive}
    - {event: payment, value: {reference: pay-1, amount: $40}, during: receive}
  expect: {reply: Sorry. We have refunded $40., calls: [refund, append_file, await_payment], steps: 3}

- name: pays nothing when it is denied
  message: Refund everything.
  model:
    - tool_calls: [{name: refund, args: {order: 17, amount: $9000}}]
    - text: I cannot do that.
  approvals: [{answer: 17}, {deny: more than the order cost}]
  expect: {reply: I cannot do that., calls: []}

- name: pays nothing when it is stopped before the approval
  message: My order came broken.
  model:
    - tool_calls: [{name: refund, args: {order: 17, amount: $24.50}}]
  approvals: [{answer: 17}]
  send: [{stop: the customer withdrew, during: request 2}]
  expect: {reply_contains: the customer withdrew, calls: []}

- name: gives up when the customer never answers
  message: My order came broken.
  approvals: [timeout]
  expect: {error: timeout, steps: 0}
