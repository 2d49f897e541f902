//go:build e2e

package merge_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
)

// BenchmarkSpeed compares runs through the proxy with direct ones. -benchtime 3x gives medians of three.
func BenchmarkSpeed(b *testing.B) {
	b.Run("630 resources", func(b *testing.B) {
		s := newBulkStack(b, 30, 0)
		defer s.deleteBulk(b)
		s.comparePlans(b, "RegionOne", true, 100, 10)
		b.Run("100 ms away", s.comparePlansFromAfar)
	})
	b.Run("300 ports", func(b *testing.B) {
		s := newBulkStack(b, 0, 300)
		defer s.deleteBulk(b)
		s.comparePlans(b, "RegionOne", false, 100, 10)
		b.Run("100 ms away", s.comparePlansFromAfar)
	})
	b.Run("mixed stack", func(b *testing.B) {
		s := newMixedStack(b)
		defer s.Destroy(b)
		s.comparePlans(b, "RegionOne", false, 100, 10)
	})
	b.Run("Ansible", benchmarkAnsible)
}

func BenchmarkSixThousandResources(b *testing.B) {
	s := newBulkStack(b, 286, 0)
	defer s.deleteBulk(b)
	s.comparePlans(b, "RegionOne", false, 100, 10)
}

func (s stack) comparePlans(b *testing.B, region string, limitToo bool, parallelisms ...int) {
	for _, parallelism := range parallelisms {
		b.Run(fmt.Sprint("parallelism ", parallelism), func(b *testing.B) {
			tofu := *s.Tofu
			tofu.Environ = append(slices.Clone(s.Environ), fmt.Sprint("TF_CLI_ARGS_plan=-parallelism=", parallelism))
			parallel := stack{&tofu, s.lab, s.user}
			compare(b, s.lab, limitToo, func(target harness.Target) plan { return parallel.plan(b, target.As(s.user).In(region)) })
		})
	}
}

// comparePlansFromAfar adds 100 ms to each of Neutron's answers.
func (s stack) comparePlansFromAfar(b *testing.B) {
	neutron := s.lab.Forward(b, harness.Neutron)
	neutron.Transport.(*http.Transport).MaxIdleConnsPerHost = 100
	region := s.lab.NewRegion(b, s.lab.StartFront(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(100 * time.Millisecond)
		neutron.ServeHTTP(w, r)
	})))
	s.moveTo(b, region)
	defer s.moveTo(b, "RegionOne")
	s.comparePlans(b, region, false, 100, 10)
}

const playbook = `
- hosts: all
  gather_facts: false
  tasks:
    - openstack.cloud.networks_info:
    - openstack.cloud.port_info:
    - openstack.cloud.security_group_info:
`

// benchmarkAnsible runs three tasks for five hosts. Each logs in anew, so there is nothing to merge.
func benchmarkAnsible(b *testing.B) {
	lab := harness.FindLab(b)
	user, file := lab.NewUser(b), harness.WriteFile(b, "playbook.yml", playbook)
	calls := func() int { return len(withoutKeystone(lab.AccessLog(b, "openstacksdk"))) }
	compare(b, lab, false, func(target harness.Target) plan {
		env := append(target.As(user).Env(b), "ANSIBLE_COLLECTIONS_PATH="+lab.AnsibleCollections, "ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3")
		before, began := calls(), time.Now()
		harness.Run(b, env, "ansible-playbook", "--connection=local", "--inventory=a,b,c,d,e", file).OK(b)
		return plan{took: time.Since(began), calls: calls() - before}
	})
}

// compare takes turns at running directly, through a new proxy with no flags, and if limitToo through one at 5/s.
func compare(b *testing.B, lab *harness.Lab, limitToo bool, run func(harness.Target) plan) {
	var direct, byDefault, limited runs
	through := func(flags ...string) plan {
		proxy := lab.StartProxy(b, flags...)
		defer proxy.Stop(b)
		got := run(proxy.Target)
		if got.changes != direct[0].changes || strings.Contains(got.changes, "to add") {
			b.Fatalf("the plan is\n%.2000s\nand directly it is\n%.2000s", got.changes, direct[0].changes)
		}
		return got
	}
	for b.Loop() {
		direct = append(direct, run(lab.Target))
		byDefault = append(byDefault, through())
		if limitToo {
			limited = append(limited, through(limitFlags...))
		}
	}
	b.ReportMetric(0, "ns/op") // it would count the proxies' starts
	direct.report(b, "direct")
	byDefault.report(b, "default")
	b.ReportMetric(direct.seconds()/byDefault.seconds(), "default-x-sooner")
	if limitToo {
		limited.report(b, "limited")
		b.ReportMetric((direct.calls()-burst)/perSecond/limited.seconds(), "limited-x-sooner-than-allowed")
	}
}

type runs []plan

func (r runs) report(b *testing.B, name string) {
	b.ReportMetric(r.seconds(), name+"-s")
	b.ReportMetric(r.calls(), name+"-calls")
}

func (r runs) seconds() float64 { return r.median(func(p plan) float64 { return p.took.Seconds() }) }

func (r runs) calls() float64 { return r.median(func(p plan) float64 { return float64(p.calls) }) }

func (r runs) median(figure func(plan) float64) float64 {
	var figures []float64
	for _, each := range r {
		figures = append(figures, figure(each))
	}
	slices.Sort(figures)
	return figures[len(figures)/2]
}
