package config_test

import (
	"slices"
	"testing"

	"github.com/osproxy/osproxy/internal/config"
)

func TestEverySettingHasAType(t *testing.T) {
	all := slices.Concat(config.Settings(), config.RuleSettings())
	for _, setting := range all {
		if setting.Type == "" {
			t.Errorf("%s has no type", setting.Key)
		}
	}
	for _, want := range []config.Setting{
		{Key: "tls.acme.email", Type: config.TextType},
		{Key: "fixes", Type: config.TextType, List: true},
		{Key: "trusted_proxies", Type: config.NetworkType, List: true},
		{Key: "limits.rate", Type: config.RateType},
		{Key: "limits.max_wait", Type: config.DurationType},
		{Key: "limits.rules", Type: config.RuleType, List: true},
		{Key: "lockout.threshold", Type: config.IntegerType},
		{Key: "match.login", Type: config.BooleanType},
	} {
		if !slices.Contains(all, want) {
			t.Errorf("%+v is not listed", want)
		}
	}
}
