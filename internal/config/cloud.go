package config

// adoptCloud fills in what the OpenStack clients' own settings already say.
func (d *draft) adoptCloud(getenv func(string) string) error {
	if d.Upstream.AuthURL == "" {
		d.Upstream.AuthURL = getenv("OS_AUTH_URL")
	}
	if d.Upstream.CAFile == "" {
		d.Upstream.CAFile = getenv("OS_CACERT")
	}
	return nil
}
