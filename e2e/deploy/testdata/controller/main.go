// Controller stands in for one whose image has no shell, and that runs tofu, as Gardener's do.
// Under the name tofu it logs in, and prints the status. Its cloud.conf is a URL and a login's body.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func main() {
	if filepath.Base(os.Args[0]) != "tofu" {
		tofu := exec.Command("tofu", os.Args[1:]...)
		fmt.Println(tofu.Path)
		tofu.Stdout, tofu.Stderr = os.Stdout, os.Stderr
		check(tofu.Run())
		return
	}
	conf, err := os.ReadFile(strings.TrimPrefix(os.Args[1], "--cloud-config="))
	check(err)
	url, body, _ := strings.Cut(string(conf), "\n")
	answer, err := http.Post(url, "application/json", strings.NewReader(body))
	check(err)
	fmt.Println(answer.Status)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
