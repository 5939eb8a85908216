version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocognit
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        no-fake-clients:
          deny:
            - {pkg: sigs.k8s.io/controller-runtime/pkg/client/fake, desc: test on a real API server}
            - {pkg: k8s.io/client-go/kubernetes/fake, desc: test on a real API server}
            - {pkg: k8s.io/client-go/dynamic/fake, desc: test on a real API server}
        ownership-is-pure:
          files: ["**/pkg/ownership/**", "!$test"]
          deny:
            - {pkg: k8s.io, desc: pkg/ownership has no client and starts fast}
            - {pkg: github.com/graft-fleet/graft/pkg/apply, desc: imports point from apply to ownership}
        core-and-api-stand-alone:
          files: ["**/pkg/**", "**/api/**", "!$test"]
          deny:
            - {pkg: github.com/graft-fleet/graft/internal, desc: public packages import nothing internal}
        features-meet-through-the-api:
          files: ["**/internal/fleet/**", "**/internal/secrets/**", "**/internal/migrate/**", "**/internal/terraform/**", "**/internal/controller/*.go", "!$test"]
          deny:
            - {pkg: github.com/graft-fleet/graft/internal/operator, desc: wiring imports features}
            - {pkg: github.com/graft-fleet/graft/internal/cli, desc: wiring imports features}
            - {pkg: github.com/graft-fleet/graft/internal/sandbox, desc: the sandbox is for tests}
        only-wiring-imports-onboarding:
          files: ["**/internal/fleet/**", "**/internal/secrets/**", "**/internal/migrate/**", "**/internal/terraform/**", "**/internal/controller/**", "!**/internal/fleet/onboarding/**", "!$test"]
          deny:
            - {pkg: github.com/graft-fleet/graft/internal/fleet/onboarding, desc: features never import each other}
        only-wiring-imports-cluster:
          files: ["**/internal/fleet/**", "**/internal/secrets/**", "**/internal/migrate/**", "**/internal/terraform/**", "**/internal/controller/**", "!**/internal/fleet/cluster/**", "!$test"]
          deny:
            - {pkg: github.com/graft-fleet/graft/internal/fleet/cluster, desc: features never import each other}
        only-wiring-imports-plugin:
          files: ["**/internal/fleet/**", "**/internal/secrets/**", "**/internal/migrate/**", "**/internal/terraform/**", "**/internal/controller/**", "!**/internal/fleet/plugin/**", "!$test"]
          deny:
            - {pkg: github.com/graft-fleet/graft/internal/fleet/plugin, desc: features never import each other}
        only-wiring-imports-secrets:
          files: ["**/internal/fleet/**", "**/internal/secrets/**", "**/internal/migrate/**", "**/internal/terraform/**", "**/internal/controller/**", "!**/internal/secrets/**", "!$test"]
          deny:
            - {pkg: github.com/graft-fleet/graft/internal/secrets, desc: features never import each other}
        only-wiring-imports-migrate:
          files: ["**/internal/fleet/**", "**/internal/secrets/**", "**/internal/migrate/**", "**/internal/terraform/**", "**/internal/controller/**", "!**/internal/migrate/**", "!$test"]
          deny:
            - {pkg: github.com/graft-fleet/graft/internal/migrate, desc: features never import each other}
        only-wiring-imports-terraform:
          files: ["**/internal/fleet/**", "**/internal/secrets/**", "**/internal/migrate/**", "**/internal/terraform/**", "**/internal/controller/**", "!**/internal/terraform/**", "!$test"]
          deny:
            - {pkg: github.com/graft-fleet/graft/internal/terraform, desc: features never import each other}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {text: stutters, linters: [revive]}
      - {path: _test\.go, linters: [gocognit]}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/graft-fleet/graft]
