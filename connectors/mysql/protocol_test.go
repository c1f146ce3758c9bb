package mysql

import (
	"bufio"
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
	"github.com/penstock/penstock/flowctl"
	"github.com/penstock/penstock/internal/testdb"
)

func logIn(t *testing.T, url string) error {
	source, err := Driver.OpenSource(t.Context(), must(connectors.ParseEndpoint(url)), roomy)
	if err != nil {
		return err
	}
	return source.Close()
}

func TestURLsThatCannotWork(t *testing.T) {
	for _, rest := range []string{"", "/db?tls=true", "/db?ssl-mode=maybe", "/db?ssl-mode=VERIFY_CA", "/db?ssl-cert=a", "/db?ssl-mode=REQUIRED&ssl-ca=a"} {
		_, err := parseAddress(must(connectors.ParseEndpoint("mysql://u:secret@host" + rest)))
		if !errors.Is(err, connectors.ErrUsage) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", rest, err)
		}
	}
}

func TestWrongPasswordIsNamedButNotShown(t *testing.T) {
	err := logIn(t, strings.Replace(testdb.MariaDB(t).URL, "@", "secret@", 1))
	wantError(t, err, "Access denied")
	wantEqual(t, strings.Contains(err.Error(), "secret"), false)
}

// writeCertificate returns the files of a self-signed certificate for 127.0.0.1.
func writeCertificate(t *testing.T) (cert, key string) {
	dir := must(os.MkdirTemp("", "certificate-")) // not t.TempDir, which the server's user cannot enter
	t.Cleanup(func() { os.RemoveAll(dir) })
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}, IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = filepath.Base(dir)
	public := must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))
	cert, key = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	wantEqual(t, errors.Join(os.Chmod(dir, 0o755),
		os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: public}), 0o644),
		os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))}), 0o644)), nil)
	return cert, key
}

func TestTLSAndSockets(t *testing.T) {
	cert, key := writeCertificate(t)
	stranger, _ := writeCertificate(t)
	server := must(testdb.StartMariaDB(testdb.Options{Args: []string{"--ssl-ca=" + cert, "--ssl-cert=" + cert, "--ssl-key=" + key}}))
	defer server.Stop()
	db := server.Database(t)
	wantEqual(t, logIn(t, db.URL+"?socket="+db.Query("SELECT @@socket")[0][0]), nil)
	admin := db.Admin()
	admin.Exec("ALTER USER " + databaseOf(db) + " REQUIRE SSL")
	mustLoad(t, db, how{}, ids(t, "t", "1")) // PREFERRED
	wantError(t, logIn(t, db.URL+"?ssl-mode=DISABLED"), "Access denied")
	wantEqual(t, logIn(t, db.URL+"?ssl-mode=verify_identity&ssl-ca="+cert), nil)
	wantError(t, logIn(t, db.URL+"?ssl-ca="+stranger), "certificate")
	wantError(t, logIn(t, db.URL+"?ssl-mode=VERIFY_IDENTITY"), "certificate")
	admin.Exec("ALTER USER " + databaseOf(db) + " REQUIRE X509")
	wantError(t, logIn(t, db.URL+"?ssl-ca="+cert), "Access denied")
	wantEqual(t, logIn(t, db.URL+"?ssl-ca="+cert+"&ssl-cert="+cert+"&ssl-key="+key), nil)
}

// replaying returns a connection whose server has said all that it will say.
func replaying(said []byte) *conn {
	return &conn{packets: packets{in: bufio.NewReaderSize(bytes.NewReader(said), readBytes), out: bufio.NewWriter(io.Discard)}}
}

func TestARequestForAFileIsNotAnswered(t *testing.T) {
	_, err := replaying([]byte("\x05\x00\x00\x01\xfbfile")).run("SELECT 1")
	wantEqual(t, err, errMalformed)
}

func TestAFullPacketIsFollowedByAnEmptyOne(t *testing.T) {
	var sent bytes.Buffer
	p := packets{out: bufio.NewWriter(&sent)}
	wantEqual(t, p.command([]byte{1}, nil, make([]byte, fullPacket-1)), nil)
	wantEqual(t, sent.Bytes()[:5], []byte{0xff, 0xff, 0xff, 0, 1})
	wantEqual(t, sent.Bytes()[headerBytes+fullPacket:], []byte{0, 0, 0, 1})
}

func FuzzAnswers(f *testing.F) {
	var columns []column
	var types []codec.Type
	for _, declared := range []string{"smallint", "decimal(5,2)", "decimal(30,2)", "datetime(6)", "time", "text"} {
		t, _ := parseType(declared)
		columns, types = append(columns, column{columnType: t}), append(types, t.codecType())
	}
	d := must(newDecoder(columns, []field{{wireType: protocol.MYSQL_TYPE_SHORT}, {wireType: protocol.MYSQL_TYPE_NEWDECIMAL},
		{wireType: protocol.MYSQL_TYPE_NEWDECIMAL}, {wireType: protocol.MYSQL_TYPE_DATETIME}, {wireType: protocol.MYSQL_TYPE_TIME}, {wireType: protocol.MYSQL_TYPE_BLOB}}, false))
	const end = "\x05\x00\x00\x02\xfe\x00\x00\x00\x00"
	f.Add([]byte("\x0c\x00\x00\x01\x00\x00\x07\x00\x011\x012\x00\x00\x01a" + end))
	f.Add([]byte("\x01\x00\x00\x01\x01\x06\x00\x00\x01\xfd\x00\x00\x00\x00\x00" + end + "\x02\x00\x00\x01\x01a" + end))
	f.Fuzz(func(t *testing.T, said []byte) {
		parseGreeting(said)
		replaying(said).run("")
		replaying(said).prepare("")
		out := codec.NewBuilder(t.Context(), flowctl.NewBudget(1<<30), types, 1<<12, func(b *codec.Batch) error {
			b.Release()
			return nil
		})
		defer out.Discard()
		if replaying(said).readRows(d, out) == nil && !bytes.Contains(said, []byte{protocol.EOF_HEADER}) {
			t.Error("rows without an end passed for a whole table")
		}
	})
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{`enum('a''b','\\,\n') collate latin1_bin`, "decimal(9,2) unsigned zerofill", "2018-06-00 01:02:03.5", `{"a":[1.5,"\""]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if declared, ok := parseType(text); ok {
			if again, _ := parseType(declared.String()); !reflect.DeepEqual(again, declared) {
				t.Errorf("%q is declared as %q", text, declared)
			}
		}
		if m, ok := parseZeroMoment([]byte(text)); ok {
			wantEqual(t, parseMoment(m.appendBinary(nil)[1:]), m)
		}
		if json.Valid([]byte(text)) {
			checkBinaryJSON([]byte(text))
		}
	})
}
