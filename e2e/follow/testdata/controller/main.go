// Controller reads a cloud.conf once, and logs in with cloud-provider-openstack's own
// client. For each line of input it calls Neutron, and prints its project or the error.
// The line "expire" first spoils its token.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"gopkg.in/gcfg.v1"
	"k8s.io/cloud-provider-openstack/pkg/client"
)

func main() {
	var conf struct{ Global client.AuthOpts }
	if err := gcfg.FatalOnly(gcfg.ReadFileInto(&conf, os.Args[1])); err != nil {
		log.Fatal(err)
	}
	provider, err := client.NewOpenStackClient(&conf.Global, "controller")
	if err != nil {
		log.Fatal(err)
	}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		if input.Text() == "expire" {
			provider.TokenID = "expired"
		}
		if project, err := call(provider); err != nil {
			fmt.Printf("failed: %q\n", err)
		} else {
			fmt.Println(project.ID)
		}
	}
}

func call(provider *gophercloud.ProviderClient) (*tokens.Project, error) {
	neutron, err := openstack.NewNetworkV2(provider, gophercloud.EndpointOpts{Region: "RegionOne"})
	if err != nil {
		return nil, err
	}
	if _, err := networks.List(neutron, nil).AllPages(context.Background()); err != nil {
		return nil, err
	}
	return provider.GetAuthResult().(tokens.CreateResult).ExtractProject()
}
