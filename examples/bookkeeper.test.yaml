- name: asks the strong model when the sums are wrong
  message: inbox
  tools:
    list_dir: [{result: {entries: [{name: scan.png, type: file}]}}]
    load_file: [{result: {name: scan.png, type: image/png, size: 900, hash: any}}]
  model:
    - {when: scan.png, text: '{"number": "1", "net": "$10", "tax": "$2", "total": "$17"}'}
    - {when: with care, text: '{"number": "1", "net": "$10", "tax": "$2", "total": "$12"}'}
  expect: {reply_contains: come to $12, steps: 2}

- name: believes the cheap model when they are right
  skill: read
  args: {document: {name: bill.pdf, type: application/pdf, size: 900, hash: any, pages: 1}}
  model:
    - {when: bill.pdf, text: '{"number": "2", "net": "$10", "tax": "$2", "total": "$12"}'}
  expect: {steps: 1}
