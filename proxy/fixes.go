package proxy

import "github.com/osproxy/osproxy/proxy/fix"

func applyFixes(fixes *fix.Set, limits *limits) stage { return fixes.Stage(limits.sleep) }
