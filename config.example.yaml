# Every setting of osproxy, at its default. Keep the lines that you change:
#
#   osproxy serve --config osproxy.yaml
#
# A flag beats a variable (OSPROXY_LIMITS_RATE for limits.rate), which beats
# this file. Relative paths start at this file's folder. A change applies within
# seconds, except where it says "restart". See docs/configuration.md.

upstream:
  # Keystone, such as https://cloud.example.com:5000/v3. If empty, that of the
  # cloud named by OS_CLOUD, else OS_AUTH_URL. Restart.
  auth_url:
  # A CA to trust beside the system's. If empty, that cloud's cacert, else OS_CACERT.
  ca_file:
  # A client certificate, for a cloud that asks for one. If empty, and listen is on
  # loopback, that cloud's cert and key, else OS_CERT and OS_KEY.
  cert_file:
  key_file:
  # The catalog's interfaces to route: public, internal, admin. If empty, all
  # three on a loopback listener, and public on any other.
  interfaces: []
  # HTTPS hosts to route beside those in the catalog: host, host:port or "*.domain".
  allow_hosts: []
  # Services, by type or name, that clients reach directly: those whose
  # signatures cover the host, such as s3.
  bypass: []
  # How long the cloud or a client may stay silent in the middle of a request.
  # A transfer that keeps moving has no time limit. Restart.
  idle_timeout: 5m

# Where clients connect. ":5443" is every address. Restart.
listen: 127.0.0.1:5443
# Plain HTTP for /metrics, /healthz and /readyz, or off. Restart.
admin_listen: 127.0.0.1:5444
# The URL to put in catalogs and links, such as https://osproxy.example.com.
# If empty, the name that each client used.
public_url:
# Balancers whose X-Forwarded-For is believed: addresses, or networks such as 10.0.0.0/8.
trusted_proxies: []

# enforce, or observe to forward everything and report what would have waited or been held.
mode: enforce
# Repairs of the cloud's behaviour: delete-in-use, port-order, kubeconfig.
fixes: []

# The certificate comes from the built-in CA, unless cert_file or acme is set. Restart.
tls:
  # DNS names and addresses to serve, beside loopback, listen's and public_url's.
  names: []
  # Your own certificate. New content in these files needs no restart.
  cert_file:
  key_file:
  # Admit only clients with a certificate from this CA.
  client_ca_file:
  # Where to write a copy of bundle.pem, for a client that must not see state_dir.
  bundle_file:
  # Serve plain HTTP. Only a loopback listener may.
  "off": false
  acme:
    # An ACME directory, such as https://ca.example.com/acme/directory.
    directory:
    email:
    # A CA to trust for the directory itself.
    ca_file:

limits:
  # Requests for each Keystone user: 50/s, 600/m, 100/10s or off. If empty, 50/s,
  # and object storage has a larger allowance of its own.
  rate:
  # How many a user who has been quiet may send at once.
  burst: 100
  # A request over the limit waits this long at most for its turn. 0 answers 429 at once.
  max_wait: 25s
  # Requests that may await an answer from one upstream. 0 is no cap.
  in_flight: 128
  # Send reads that wait together to the cloud as one request.
  merge: true
  # Further limits. A request waits for every rule that it matches, and for the
  # default above. It matches when each field under match has a value that fits.
  rules:
    #- name: logins               # shown in errors and metrics
    #  match: {login: true}
    #  rate: 60/m
    #
    #- name: writes
    #  match:
    #    service: [network, nova]  # a type or a name in the catalog
    #    method: [POST, PUT, DELETE]
    #    path: /v2*                # the upstream path, with or without the service's prefix
    #  per: project+service        # or user (the default), project, address, all, user+service
    #  rate: 20/s
    #  burst: 5                    # 1 by default
    #
    #- name: batch
    #  match:
    #    project: batch@Default    # an id, or name@domain
    #  rate: 200/s
    #  replaces_default: true      # limits.rate does not apply
    #
    #- name: monitoring
    #  match:
    #    user: prometheus@Default  # an id, or name@domain
    #  exempt: true                # no rate applies

lockout:
  # The cloud's own lockout_failure_attempts, from 3 to 100. Too low is safe; too high is not.
  # The store keeps the lowest that was given for a cloud. With none given, it is 5.
  #threshold: 5
  # How long a refused password is answered locally before it is tried again.
  duration: 30m
  # For directories whose count of failures decays: when it does. Keystone's
  # own never does, which 0 means.
  forget_after: 0

login:
  # How long a password that Keystone accepted gets tokens with no new check, such as 5m.
  # With 0, only logins that overlap share a check.
  reuse: 0
  # Set to false for a cloud that answers 401 to every unscoped login.
  unscoped: true
  # What clients read their secrets from: a clouds.yaml, a cloud.conf, or a folder of
  # OS_* files. Once Keystone refuses a secret that was in one, the login is made with
  # the newer one. So the old secret keeps working at this listener, which must be
  # on loopback, with no trusted_proxies.
  follow: []

# For the built-in CA, ca.pem, bundle.pem and the guard's records. If empty,
# $XDG_STATE_HOME/osproxy, else ~/.local/state/osproxy. Restart.
state_dir:
# Valkey or Redis, to share the guard and the limits among replicas, such as
# rediss://valkey:6379. If empty, state_dir. Restart.
store:
store_password_file:
store_ca_file:

log:
  # debug, info, warn or error.
  level: info
  # text or json. Restart.
  format: text
  # One JSON line for each request, on standard output.
  access: false
