# Temporal's dynamic configuration.
frontend.enableServerVersionCheck:
  - value: false
# The defaults pace each step of a run by tens of milliseconds.
history.transferProcessorMaxPollRPS:
  - value: 1000
history.timerProcessorMaxPollRPS:
  - value: 1000
history.visibilityProcessorMaxPollRPS:
  - value: 1000
