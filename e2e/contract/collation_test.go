//go:build e2e

package contract_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/e2e/harness"
)

// The column's collation weighs each character alone, so single characters settle it for every name.
func TestTheFoldingJoinsAllThatKeystonesDatabaseDoes(t *testing.T) {
	t.Parallel()
	harness.FindLab(t)
	sql := func(query string) string {
		return harness.Run(t, os.Environ(), filepath.Join(harness.Root(), "e2e", "lab", "lab"), "sql", query).OK(t)
	}
	collation := strings.TrimSpace(sql(`SELECT collation_name FROM information_schema.columns
		WHERE table_schema = 'keystone' AND table_name = 'local_user' AND column_name = 'name'`))
	weights := sql(`SELECT seq, HEX(WEIGHT_STRING(CONVERT(CHAR(seq USING utf32) USING utf8mb3) COLLATE ` + collation + `))
		FROM keystone.seq_1_to_65535 WHERE seq NOT BETWEEN 0xD800 AND 0xDFFF`)

	firstOfWeight, joined := map[string]rune{}, 0
	for line := range strings.Lines(weights) {
		number, weight, _ := strings.Cut(line, "\t")
		code, err := strconv.Atoi(number)
		harness.Check(t, err)
		first, seen := firstOfWeight[weight]
		if !seen {
			firstOfWeight[weight] = rune(code)
			continue
		}
		joined++
		if keystone.Fold(string(first)) != keystone.Fold(string(rune(code))) {
			t.Errorf("%s takes %U for %U, and the guard does not", collation, code, first)
		}
	}
	if joined < 1000 {
		t.Errorf("%s joined only %d characters", collation, joined)
	}
}
