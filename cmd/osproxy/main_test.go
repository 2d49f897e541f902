package main

import (
	"os"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
	"github.com/osproxy/osproxy/internal/testkit/freeport"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"osproxy": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("XDG_STATE_HOME", env.WorkDir)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"freeports": freePorts, "eventually": eventually, "cloud": startCloud},
	})
}

// freePorts sets each named variable to a loopback address of the script's own.
func freePorts(ts *testscript.TestScript, _ bool, names []string) {
	for _, name := range names {
		port, err := freeport.Reserve()
		ts.Check(err)
		ts.Defer(func() { ts.Check(port.Close()) })
		ts.Setenv(name, port.Address)
	}
}

// startCloud sets a variable to the auth URL of a built-in cloud, and writes its CA to a file. alice's password is "right".
func startCloud(ts *testscript.TestScript, _ bool, args []string) {
	cloud, err := fakecloud.Start(fakecloud.Options{})
	ts.Check(err)
	ts.Defer(func() { cloud.Close() })
	cloud.AddUser(fakecloud.User{Name: "alice", Password: "right"})
	ts.Setenv(args[0], cloud.AuthURL())
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), cloud.CAPEM, 0o600))
}

// eventually runs a command until it succeeds.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(time.Minute); ts.Exec(args[0], args[1:]...) != nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("%q never succeeded", args)
		}
	}
}

func TestEveryCommandWithSettingsChoosesThoseThatItsHelpLists(t *testing.T) {
	for _, cmd := range rootCommand().Commands() {
		if cmd.Flags().Lookup("config") != nil && !cmd.Hidden && cmd.Name() != "serve" && shownSettings[cmd.Name()] == "" {
			t.Errorf("shownSettings lacks %s", cmd.Name())
		}
	}
}
