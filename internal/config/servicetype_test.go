package config

import "testing"

func TestAliasesHaveTheOfficialType(t *testing.T) {
	for name, want := range map[string]string{
		"volumev3": "block-storage", "Block-Storage": "block-storage", "sharev2": "shared-file-system", "cinder": "", "vpc2.0": "", "": "",
	} {
		if got := OfficialType(name); got != want {
			t.Errorf("%q is %q, want %q", name, got, want)
		}
	}
}

func TestTyposAreToldFromAVendorsOwnNames(t *testing.T) {
	for name, want := range map[string]string{
		"netwrok": "network", "Networks": "network", "comput": "compute", "object_store": "object-store", "nuetron": "neutron", "loadbalancer": "load-balancer",
		"network": "", "NEUTRON": "", "events": "", "vpc2.0": "", "cinderv3": "", "volumev4": "", "s3": "", "dms": "", "metric": "", "object": "",
		"cloudformation": "", "heat-cfn": "", "gnocchi": "", "unknown": "",
	} {
		if got, isTypo := meantType(name); got != want || isTypo != (want != "") {
			t.Errorf("%q is taken for %q, want %q", name, got, want)
		}
	}
}
