package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/penstock/penstock/connectors"
)

// address is a server, and how to log in to it.
type address struct {
	network, host            string
	user, password, database string
	// confined allows no other database.
	confined bool
	// tls is nil for none. With tlsOptional, it is used if the server has it.
	tls         *tls.Config
	tlsOptional bool
}

func parseAddress(at connectors.Endpoint) (*address, error) {
	if err := at.CheckOptions("socket", "ssl-ca", "ssl-cert", "ssl-key", "ssl-mode"); err != nil {
		return nil, err
	}
	if at.Path == "" {
		return nil, connectors.Usagef("%s names no database; write it as %s://user:password@host:port/database", at, at.Scheme)
	}
	host := cmp.Or(at.URL.Hostname(), "localhost")
	a := &address{
		network: "tcp", host: net.JoinHostPort(host, cmp.Or(at.URL.Port(), "3306")),
		user: at.URL.User.Username(), database: at.Path, confined: at.Confined,
	}
	a.password, _ = at.URL.User.Password()

	// The defaults are those of MySQL's own client.
	mode, ca := "PREFERRED", at.Options.Get("ssl-ca")
	if socket := at.Options.Get("socket"); socket != "" {
		a.network, a.host, mode = "unix", socket, "DISABLED"
	}
	if ca != "" {
		mode = "VERIFY_CA"
	}
	mode = cmp.Or(strings.ToUpper(at.Options.Get("ssl-mode")), mode)
	a.tls, a.tlsOptional = &tls.Config{ServerName: host, InsecureSkipVerify: mode != "VERIFY_IDENTITY"}, mode == "PREFERRED"
	switch mode {
	case "DISABLED":
		a.tls = nil
		return a, nil
	case "PREFERRED", "REQUIRED":
		if ca != "" {
			return nil, connectors.Usagef("ssl-mode=%s would not check the server against ssl-ca; use VERIFY_CA or VERIFY_IDENTITY", mode)
		}
	case "VERIFY_CA":
		if ca == "" {
			return nil, connectors.Usagef("ssl-mode=VERIFY_CA needs ssl-ca, the file of the authority's certificate")
		}
		a.tls.VerifyConnection = a.verifyChain
	case "VERIFY_IDENTITY":
	default:
		return nil, connectors.Usagef("ssl-mode is %q; use DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", mode)
	}
	return a, a.loadCertificates(ca, at.Options.Get("ssl-cert"), at.Options.Get("ssl-key"))
}

func (a *address) loadCertificates(ca, cert, key string) error {
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return fmt.Errorf("ssl-ca: %w", err)
		}
		if a.tls.RootCAs = x509.NewCertPool(); !a.tls.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("ssl-ca: %s holds no certificate in PEM form", ca)
		}
	}
	if (cert == "") != (key == "") {
		return connectors.Usagef("ssl-cert and ssl-key go together; give both")
	}
	if cert != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return fmt.Errorf("ssl-cert and ssl-key: %w", err)
		}
		a.tls.Certificates = []tls.Certificate{pair}
	}
	return nil
}

// verifyChain checks who signed the server's certificate, but not its name.
func (a *address) verifyChain(state tls.ConnectionState) error {
	options := x509.VerifyOptions{Roots: a.tls.RootCAs, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := state.PeerCertificates[0].Verify(options)
	return err
}

// plain leaves out the default schema.
func (a *address) plain(name connectors.TableName) connectors.TableName {
	if name.Schema == a.database {
		name.Schema = ""
	}
	return name
}

// resolve fills in the default schema.
func (a *address) resolve(name connectors.TableName) connectors.TableName {
	return connectors.TableName{Schema: cmp.Or(name.Schema, a.database), Name: name.Name}
}
