global: {checkNewVersion: false, sendAnonymousUsage: false}
entryPoints:
  main:
    address: "{{.Listen}}"
    transport: {respondingTimeouts: {readTimeout: 0}}
metrics:
  prometheus: {manualRouting: true} # collected, with no listener of their own
providers:
  file: {filename: "{{.Dir}}/traefik-routes.yaml", watch: false}
