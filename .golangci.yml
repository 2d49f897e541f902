version: "2"

run:
  build-tags: [e2e, bench, soak, provider, mutation]

linters:
  default: standard
  enable:
    - asasalint
    - bidichk
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # A client that has gone cannot be told so.
        - (net/http.ResponseWriter).Write
        - io.WriteString(net/http.ResponseWriter)
    gocritic:
      disabled-checks: [appendAssign, ifElseChain]
    misspell:
      ignore-rules: [netwrok, nuetron] # the typos that the config must catch
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
