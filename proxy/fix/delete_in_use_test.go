package fix_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/config"
)

func conflict(kind string) string {
	return `{"NeutronError": {"type": "` + kind + `", "message": "in use", "detail": ""}}`
}

func TestADeleteOutwaitsItsPorts(t *testing.T) {
	for resource, kind := range map[string]string{"security-groups": "SecurityGroupInUse", "subnets": "SubnetInUse", "networks": "NetworkInUse"} {
		synctest.Test(t, func(t *testing.T) {
			b, start := newBench("", nil, config.DeleteInUse), time.Now()
			answer, err := b.Do(newCall("network", "DELETE", "/network/v2.0/"+resource+"/1.json"), func() (*http.Response, error) {
				if time.Since(start) < 5*time.Second {
					return reply(409, conflict(kind)), nil
				}
				return reply(204, ""), nil
			})
			must(t, err)
			if drain(t, answer); answer.StatusCode != http.StatusNoContent || time.Since(start) > 7*time.Second || b.counted(t) != 1 {
				t.Errorf("%s: %d after %s, counted %d", resource, answer.StatusCode, time.Since(start), b.counted(t))
			}
		})
	}
}

func TestALastingConflictIsReturnedInsideMaxWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, start, sent := newBench("", nil, config.DeleteInUse), time.Now(), 0
		answer, err := b.Do(newCall("network", "DELETE", "/v2.0/subnets/1"), func() (*http.Response, error) {
			sent++
			return reply(409, conflict("SubnetInUse")), nil
		})
		must(t, err)
		took := time.Since(start)
		if body := drain(t, answer); body != conflict("SubnetInUse") || took < 23*time.Second || took > 25*time.Second || sent > 27 || b.counted(t) != 0 {
			t.Errorf("%s after %s and %d requests, counted %d", body, took, sent, b.counted(t))
		}
	})
}

func TestOtherConflictsPassAtOnce(t *testing.T) {
	inUse := conflict("NetworkInUse")
	for name, c := range map[string]struct {
		fix                         config.Fix
		service, method, path, body string
	}{
		"fix is off":    {config.PortOrder, "network", "DELETE", "/v2.0/networks/1", inUse},
		"quota":         {config.DeleteInUse, "network", "DELETE", "/v2.0/networks/1", conflict("OverQuota")},
		"default group": {config.DeleteInUse, "network", "DELETE", "/v2.0/security-groups/1", conflict("SecurityGroupCannotRemoveDefault")},
		"update":        {config.DeleteInUse, "network", "PUT", "/v2.0/networks/1", inUse},
		"tag":           {config.DeleteInUse, "network", "DELETE", "/v2.0/networks/1/tags/a", inUse},
		"object":        {config.DeleteInUse, "object-store", "DELETE", "/v1/a/v2.0/networks/1", inUse},
		"not JSON":      {config.DeleteInUse, "network", "DELETE", "/v2.0/networks/1", "NetworkInUse"},
		"too long":      {config.DeleteInUse, "network", "DELETE", "/v2.0/networks/1", inUse + strings.Repeat(" ", 1<<20)},
	} {
		synctest.Test(t, func(t *testing.T) {
			sent := 0
			answer, err := newBench("", nil, c.fix).Do(newCall(c.service, c.method, c.path), func() (*http.Response, error) {
				sent++
				return reply(409, c.body), nil
			})
			must(t, err)
			if drain(t, answer) != c.body || sent != 1 {
				t.Errorf("%s: changed, or sent %d times", name, sent)
			}
		})
	}
}

func TestADeleteStopsWithItsClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		call, sent := newCall("network", "DELETE", "/v2.0/networks/1"), 0
		call.Sleep = func(context.Context, time.Duration) error { return context.Canceled }
		_, err := newBench("", nil, config.DeleteInUse).Do(call, func() (*http.Response, error) {
			sent++
			return reply(409, conflict("NetworkInUse")), nil
		})
		if !errors.Is(err, context.Canceled) || sent != 1 {
			t.Errorf("%v after %d requests", err, sent)
		}
	})
}

func TestARepeatPastTheLimitsLeavesTheCloudsOwnAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent := 0
		answer, err := newBench("", nil, config.DeleteInUse).Do(newCall("network", "DELETE", "/v2.0/networks/1"), func() (*http.Response, error) {
			if sent++; sent > 1 {
				return nil, apierror.New(http.StatusTooManyRequests, "rate", "slow down")
			}
			return reply(409, conflict("NetworkInUse")), nil
		})
		must(t, err)
		if body := drain(t, answer); body != conflict("NetworkInUse") || sent != 2 {
			t.Errorf("%s after %d requests", body, sent)
		}
	})
}
