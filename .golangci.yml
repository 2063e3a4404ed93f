version: "2"
run:
  build-tags: [kernel, full]
  allow-parallel-runners: true
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
linters:
  default: standard
  enable: [errorlint, forbidigo, nolintlint, revive, unconvert]
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]
    rules:
      - {linters: [forbidigo], path: '(_test\.go$|^test/)'}
  settings:
    forbidigo:
      forbid:
        - {pattern: '^event\.AssertRedacted$', msg: 'pass the event through a redact.Redactor'}
