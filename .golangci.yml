version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nolintlint, unconvert]
  exclusions:
    presets: [std-error-handling, common-false-positives]
formatters:
  enable: [gofmt]
