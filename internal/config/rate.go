package config

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/osproxy/osproxy/internal/redact"
)

const (
	maxCount  = 1_000_000_000
	maxWindow = 24 * time.Hour
)

// 50/s, 600/min, 100/10s, and nginx's 5r/s.
var ratePattern = regexp.MustCompile(`^(\d{1,10})r?/(\d{0,5})(?:(s)(?:ec(?:ond)?s?)?|(m)(?:in(?:ute)?s?)?|(h)(?:ours?)?)$`)

// UnmarshalText reads 50/s, 600/m, 100/10s or off.
func (r *Rate) UnmarshalText(text []byte) error {
	spelled := squeeze(string(text))
	// Helm and Ansible read YAML 1.1, and hand on a bare off as false.
	if spelled == "off" || spelled == "false" {
		*r = Rate{}
		return nil
	}
	parts := ratePattern.FindStringSubmatch(spelled)
	if parts == nil {
		return fmt.Errorf("%s is not a rate: write a whole number and a unit, such as 50/s or 600/m, or off", redact.Quote(string(text)))
	}
	// The pattern admits only what these two can parse, or leaves a zero.
	count, _ := strconv.Atoi(parts[1])
	window, _ := time.ParseDuration(cmp.Or(parts[2], "1") + parts[3] + parts[4] + parts[5])
	if count < 1 || count > maxCount || window < time.Second || window > maxWindow {
		return fmt.Errorf("%s is out of range: a rate is 1 to %d requests in 1s to 24h, or off", redact.Quote(string(text)), maxCount)
	}
	*r = Rate{count, window}
	return nil
}

// PerSecond is zero for a rate that is off.
func (r Rate) PerSecond() float64 {
	if r.Count == 0 {
		return 0
	}
	return float64(r.Count) / r.Window.Seconds()
}

// String spells a rate as the config does.
func (r Rate) String() string {
	if r.Count == 0 {
		return "off"
	}
	unit := map[time.Duration]string{time.Second: "s", time.Minute: "m", time.Hour: "h"}[r.Window]
	return fmt.Sprintf("%d/%s", r.Count, cmp.Or(unit, fmt.Sprintf("%gs", r.Window.Seconds())))
}
