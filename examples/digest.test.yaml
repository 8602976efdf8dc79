- name: numbers each digest
  on: schedule
  state: {issue: 41}
  model: [{when: number 42, text: All quiet.}]
  expect: {steps: 1}
