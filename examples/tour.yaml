- text: Somewhere nice, I think.
- text: '{"place": "Saltmarsh Bay", "days": 2, "pace": "slow"}'
  delay: 1s
- tool_calls: [{name: skill_cost, args: {days: 2}}]
  delay: 1s
- tool_calls: [{name: calculate, args: {expression: 85 * 2}}]
  delay: 3s
- text: "170"
  delay: 1s
- text: Two slow days at Saltmarsh Bay, for 170.
  delay: 1s
