http:
  routers:
    cloud: {rule: "PathPrefix(`/`)", service: cloud, middlewares: [limit], tls: {}}
  middlewares:
    limit:
      rateLimit: {average: 1000000, burst: 1000000, sourceCriterion: {requestHeaderName: X-Auth-Token}}
  services:
    cloud:
      loadBalancer: {servers: [{url: "https://{{.Upstream}}"}], serversTransport: cloud}
  serversTransports:
    cloud: {rootCAs: ["{{.CertFile}}"], maxIdleConnsPerHost: 128}
tls:
  stores:
    default:
      defaultCertificate: {certFile: "{{.CertFile}}", keyFile: "{{.KeyFile}}"}
