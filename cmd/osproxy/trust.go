package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/pki"
	"github.com/osproxy/osproxy/internal/transport"
	"github.com/osproxy/osproxy/internal/urls"
)

const trustTimeout = 20 * time.Second

func trustCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trust URL",
		Short: "Pin the certificate of a cloud that no CA vouches for",
		Long: `Show the certificate that a cloud presents and, once you confirm it, pin it in the state
folder. exec and serve then accept that very certificate, whatever names and dates it has.`,
		Example: `  osproxy trust https://cloud.example.com:5000
  osproxy trust --fingerprint sha256:9f86d081... https://cloud.example.com:5000
  osproxy trust --list`,
		Args: cobra.MaximumNArgs(1),
	}
	flags := cmd.Flags()
	source := config.Bind(flags)
	yes := flags.Bool("yes", false, "pin whichever certificate is presented, without asking")
	expected := flags.String("fingerprint", "", "pin the certificate without asking, if it has this `fingerprint`")
	remove := flags.Bool("remove", false, "remove the pin")
	list := flags.Bool("list", false, "show the pins")
	cmd.MarkFlagsMutuallyExclusive("list", "remove")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := source.LoadWithoutCloud(os.Getenv)
		if err != nil {
			return err
		}
		pins := pki.PinsFor(cfg)
		if *list == (len(args) == 1) {
			return errors.New("give either a URL or --list")
		}
		if *list {
			return listPins(cmd, pins.All(), cfg.StateDir)
		}
		target, err := urls.Parse(args[0])
		if err != nil {
			return err
		}
		if target.Scheme != "https" {
			return errors.New("only an https:// URL has a certificate")
		}
		if *remove {
			return pins.Remove(target)
		}
		certificate, err := presentedCertificate(cmd.Context(), target)
		if err != nil {
			return fmt.Errorf("%s %s", target.Host, transport.Explain(err).Cause)
		}
		describeCertificate(cmd.OutOrStdout(), target.Host+" presents", certificate)
		if *expected != "" {
			err = checkFingerprint(certificate, *expected)
		} else if !*yes && !confirm("Compare the fingerprint with the one that the cloud's operator gives. Send passwords to its owner?") {
			err = errors.New("nothing was pinned: answer y, or pass --fingerprint or --yes")
		}
		if err != nil {
			return err
		}
		if err := pins.Set(target, certificate); err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "Pinned in", cfg.StateDir)
		return err
	}
	return cmd
}

func listPins(cmd *cobra.Command, pins []pki.Pin, stateDir string) (failures error) {
	if len(pins) == 0 {
		cmd.PrintErrln("Nothing is pinned in", stateDir)
	}
	for _, pin := range pins {
		certificate, err := pin.Certificate()
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		describeCertificate(cmd.OutOrStdout(), pin.Origin.String(), certificate)
	}
	return failures
}

// presentedCertificate also works with a server that then ends the handshake for want of a client certificate.
func presentedCertificate(ctx context.Context, origin *url.URL) (certificate *x509.Certificate, err error) {
	ctx, cancel := context.WithTimeout(ctx, trustTimeout)
	defer cancel()
	conn, err := transport.Dial(ctx, origin)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	err = tls.Client(conn, &tls.Config{
		ServerName:         origin.Hostname(),
		InsecureSkipVerify: true, // the person verifies it, and nothing is sent
		VerifyConnection: func(state tls.ConnectionState) error {
			certificate = state.PeerCertificates[0]
			return nil
		},
	}).HandshakeContext(ctx)
	if certificate == nil {
		return nil, err
	}
	return certificate, nil
}

// describeCertificate quotes what the server chose, so that it cannot steer the terminal.
func describeCertificate(w io.Writer, title string, c *x509.Certificate) {
	names := c.DNSNames
	for _, address := range c.IPAddresses {
		names = append(names, address.String())
	}
	_, _ = fmt.Fprintf(w, "%s:\n  subject      %q\n  issuer       %q\n  names        %q\n  valid        %s to %s\n  fingerprint  %s\n",
		title, c.Subject, c.Issuer, names, c.NotBefore.Format(time.DateOnly), c.NotAfter.Format(time.DateOnly), pki.Fingerprint(c))
}

func checkFingerprint(certificate *x509.Certificate, text string) error {
	expected, err := pki.ParseFingerprint(text)
	if err == nil && expected != pki.Fingerprint(certificate) {
		return errors.New("that is not the certificate that --fingerprint names, so nothing was pinned")
	}
	return err
}
