- text: late
  delay: 10m
