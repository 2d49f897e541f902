package exports

import "testing"

func wantEntry(t *testing.T, want string) {
	t.Helper()
	got, err := Target{AuthURL: "https://proxy.test/v3", CAFile: "/bundle.pem"}.Render("clouds.yaml")
	if err != nil || got != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, got, want)
	}
}

func TestAnEntryFromVariables(t *testing.T) {
	shell(t, "OS_AUTH_URL=https://cloud.test/v3", "OS_USERNAME=yes", "OS_PASSWORD=hunter2", "OS_TOKEN_ID=hunter2", "OS_SK=hunter2",
		"OS_TENANT_ID=0123", "OS_TENANT_NAME=old", "OS_PROJECT_NAME=new", "OS_INTERFACE=internal", "OS_REGION_NAME=north",
		"OS_COMPUTE_API_VERSION=2.60", "OS_INSECURE=true", "OS_CERT=/me.pem", "OS_KEY=-----BEGIN PRIVATE KEY-----hunter2")
	wantEntry(t, `# Left out, as they may be secret or lead past the proxy: ["key" "password" "sk" "token_id"]
clouds:
  osproxy:
    auth:
      auth_url: https://proxy.test/v3
      project_id: "0123"
      project_name: new
      tenant_id: "0123"
      tenant_name: old
      username: "yes"
    cacert: /bundle.pem
    cert: /me.pem
    compute_api_version: "2.60"
    interface: internal
    region_name: north
`)
}

func TestAnEntryFromAFile(t *testing.T) {
	shell(t, "OS_CLOUD=prod", "OS_INTERFACE=public", "OS_USERNAME=ann", "OS_CLIENT_CONFIG_FILE="+write(t, "clouds.yaml", `
clouds:
  prod:
    auth_type: v3oidcpassword
    auth:
      auth-url: https://cloud.test/v3
      tenant-name: 0123
      client_id: cli
      client_secret: hunter2
      password: true
      identity_provider: sso
      discovery_endpoint: https://sso.test/.well-known/openid-configuration
      access_token_endpoint: https://me:hunter2@sso.test/token
    interface: internal
    identity_api_version: 3
    verify: false
    cacert: /cloud.pem
    api_timeout:
    image_endpoint_override: https://images.test
    vendor: {name: x, pin: hunter2}
    networks:
      - name: outside
        routes_externally: true
    regions:
      - name: north
        values:
          volume_api_version: 3.60
      - south
`))
	wantEntry(t, `# Left out, as they may be secret or lead past the proxy: ["access_token_endpoint" "client_secret" "image_endpoint_override" "password" "vendor"]
clouds:
  prod:
    auth:
      auth_url: https://proxy.test/v3
      client_id: cli
      discovery_endpoint: https://sso.test/.well-known/openid-configuration
      identity_provider: sso
      project_name: 0123
      tenant_name: 0123
      username: ann
    auth_type: v3oidcpassword
    cacert: /bundle.pem
    identity_api_version: 3
    interface: internal
    networks:
      - name: outside
        routes_externally: true
    region_name: "north"
    regions:
      - name: north
        values:
          volume_api_version: 3.60
      - south
    volume_api_version: 3.60
`)
}

func TestARegionCannotLeadPastTheProxy(t *testing.T) {
	shell(t, "OS_CLOUD=prod", "OS_CLIENT_CONFIG_FILE="+write(t, "clouds.yaml",
		"clouds: {prod: {regions: [{name: north, values: {auth: {auth_url: 'https://north.test/v3'}}}]}}"))
	wantEntry(t, `# Left out, as they may be secret or lead past the proxy: ["regions"]
clouds:
  prod:
    auth:
      auth_url: https://proxy.test/v3
    cacert: /bundle.pem
    region_name: "north"
`)
}
