version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nolintlint, unconvert, usestdlibvars]
  settings:
    misspell:
      ignore-rules: [teh, recieve] # the typo task's own typos
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
run:
  timeout: 10m
