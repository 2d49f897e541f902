package demo

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

const controllerLogins = 10

func (s stage) following(ctx context.Context) error {
	s.say("\n4. A password is changed in Keystone and in cloud.conf. A controller read that file\n   at its start, and still has the old one. The proxy has --follow cloud.conf.\n")
	direct, directErr := s.outliveRotation(ctx, s.direct, "erin")
	proxied, proxiedErr := s.outliveRotation(ctx, s.proxied, "frank")
	if err := errors.Join(directErr, proxiedErr); err != nil {
		return err
	}
	share := func(worked int) string { return fmt.Sprintf("%d of %d", worked, controllerLogins) }
	s.compare("", "direct", "through osproxy")
	s.compare("logins that work, with no restart", share(direct), share(proxied))
	if proxied != controllerLogins {
		return errors.New("the proxy did not follow the new password")
	}
	return nil
}

func (s stage) outliveRotation(ctx context.Context, via route, name string) (worked int, err error) {
	save := func(password string) error {
		return os.WriteFile(s.cloudConf, fmt.Appendf(nil, "[Global]\nauth-url = %s\nusername = %s\npassword = %s\n", s.cloud.AuthURL(), name, password), 0o600)
	}
	id := s.cloud.AddUser(fakecloud.User{Name: name, Password: "old"})
	if err := save("old"); err != nil {
		return 0, err
	}
	if _, err := via.login(ctx, name, "old"); err != nil {
		return 0, fmt.Errorf("a login with the right password failed: %w", err)
	}
	s.cloud.SetPassword(id, "new")
	if err := save("new"); err != nil {
		return 0, err
	}
	for range controllerLogins {
		if _, err := via.login(ctx, name, "old"); err == nil {
			worked++
		}
	}
	return worked, ctx.Err()
}
