- tool_calls: [{ name: page, args: { doublings: 8, note: first } }]
- tool_calls: [{ name: page, args: { doublings: 2, note: second } }]
  input_tokens: 800
- text: &musing The oak has deep roots and a wide crown. The oak has deep roots and a wide crown. The oak has deep roots and a wide crown. The oak has deep roots and a wide crown. The oak has deep roots and a wide crown. The oak has deep roots and a wide crown. The oak has deep roots and a wide crown. The oak has deep roots and a wide crown. The oak has deep roots and a wide crown. The oak has deep roots and a wide crown. The oak has deep roots and a wide crown. The oak has deep roots and a wide crown.
  tool_calls: [{ name: page, args: { doublings: 0, note: *musing } }]
- tool_calls: [{ name: page, args: { doublings: 0, note: last } }]
  input_tokens: 890
- text: Four pages are read.
- text: done
