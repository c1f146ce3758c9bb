package connectors

import (
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// NodeScheme is the scheme of what lies behind a node.
const NodeScheme = "penstock"

// Endpoint is a source or target as a user names it. Printed, it shows no
// password.
type Endpoint struct {
	// Scheme picks the driver. It is "file" or "sqlite" for a path.
	Scheme string
	// URL is set for scheme://host/... and may hold a password.
	URL *url.URL
	// Path is a file's path, or what follows "scheme:", up to the options.
	Path string
	// Options is what follows the question mark.
	Options url.Values
	// Root, if set, is the folder that Path lies in and must not leave.
	Root *os.Root
	// Confined says that a node exposes the endpoint, so that names must not lead
	// out of its database.
	Confined bool
	// RefusesSQL says that its node runs no SQL from a caller.
	RefusesSQL bool

	shown string
}

func (e Endpoint) String() string { return e.shown }

// IsPipe reports whether the endpoint is standard input or output.
func (e Endpoint) IsPipe() bool {
	return e.Scheme == "stdin" || e.Scheme == "stdout" || e.Scheme == "file" && e.Path == "-" && e.Root == nil
}

// OnThisHost reports whether the endpoint's work is done by this host's cores.
func (e Endpoint) OnThisHost() bool {
	if e.URL == nil {
		return true
	}
	host := e.URL.Hostname()
	return host == "" || host == "localhost" || net.ParseIP(host).IsLoopback()
}

// Same reports whether two targets are plainly one.
func (e Endpoint) Same(other Endpoint) bool {
	return e.IsPipe() && other.IsPipe() ||
		e.shown == other.shown && e.Root == other.Root && (e.URL == nil || e.Options.Encode() == other.Options.Encode())
}

// Named returns the endpoint, to be printed as name.
func (e Endpoint) Named(name string) Endpoint {
	e.shown = name
	return e
}

// CheckOptions refuses any option but the known ones.
func (e Endpoint) CheckOptions(known ...string) error {
	for _, name := range slices.Sorted(maps.Keys(e.Options)) {
		if len(known) == 0 {
			return Usagef("%s takes no options, but has %q", e, name)
		}
		if !slices.Contains(known, name) {
			return Usagef("%s has no option %q; its options are %s", e, name, strings.Join(known, ", "))
		}
	}
	return nil
}

var (
	// Two letters or more, so that C:\data.csv is a path.
	urlStart   = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]+)://`)
	namedStart = regexp.MustCompile(`^(gen|null|stdin|stdout|sqlite|file):`)
	// What would be taken for a path, and be shown, though it holds a password.
	strayLogin = regexp.MustCompile(`(?is)password\s*=|^([^/\\]{2,}:|.:[^/\\]).*@|//[^/]*:[^/]*@`)
	// A password with a bare & in it, whose tail would pass for an option.
	splitPassword = regexp.MustCompile(`(?i)password=[^&]*&[^=&]+(&|$)`)
	optionsStart  = regexp.MustCompile(`\?[\w-]+=`)
)

// ParseEndpoint reads a URL, a path or env:VAR. Its errors are of the class
// ErrUsage, and never repeat text that could be a password.
func ParseEndpoint(text string) (Endpoint, error) {
	if name, ok := strings.CutPrefix(text, "env:"); ok {
		if text = os.Getenv(name); text == "" && !strings.ContainsAny(name, ":/@=") {
			return Endpoint{}, Usagef("env:%s names a variable that is not set; export it with a URL as its value", name)
		} else if text == "" {
			return Endpoint{}, Usagef("env: takes the name of a variable, as in env:SHOP_URL, not its value")
		}
	}
	if start := urlStart.FindStringSubmatch(text); start != nil && start[1] != "sqlite" && start[1] != "file" {
		return parseURL(strings.ToLower(start[1]), text[len(start[0]):])
	}
	if strayLogin.MatchString(text) {
		return Endpoint{}, Usagef("an endpoint looks like a login but is not a URL; write it as " +
			"postgres://user:password@host:port/database or mysql://..., or start a file's path with ./")
	}
	if start := namedStart.FindStringSubmatch(text); start != nil {
		e := ParsePath(strings.TrimPrefix(text[len(start[0]):], "//"))
		e.Scheme, e.shown = start[1], start[0]+e.shown
		return e, nil
	}
	if text == "" {
		return Endpoint{}, Usagef("an endpoint is empty; give a URL or a file's path")
	}
	return ParsePath(text), nil
}

// ParseNodeURL reads a penstock:// URL, and nothing that could reach further.
func ParseNodeURL(text string) (Endpoint, error) {
	rest, found := strings.CutPrefix(text, NodeScheme+"://")
	if !found {
		return Endpoint{}, Usagef("a node takes only %s:// endpoints from a caller", NodeScheme)
	}
	return parseURL(NodeScheme, rest)
}

// ParsePath reads a file's path and its options.
func ParsePath(text string) Endpoint {
	e := Endpoint{Scheme: "file", Path: text, Options: url.Values{}}
	// A question mark that no name= follows is part of a glob.
	if at := optionsStart.FindStringIndex(text); at != nil {
		e.Path, e.Options = text[:at[0]], parseOptions(text[at[0]+1:])
	}
	e.shown = e.Path
	if slices.Contains([]string{".db", ".sqlite", ".sqlite3"}, strings.ToLower(filepath.Ext(e.Path))) {
		e.Scheme = "sqlite"
	}
	return e
}

// parseOptions is not url.ParseQuery, which drops delimiter=; and takes + for a
// space.
func parseOptions(query string) url.Values {
	options := url.Values{}
	for option := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, escaped, _ := strings.Cut(option, "=")
		value, err := url.PathUnescape(escaped)
		if err != nil {
			value = escaped // as in date-format=%d.%m.%Y
		}
		options.Set(name, value)
	}
	return options
}

func parseURL(scheme, rest string) (Endpoint, error) {
	malformed := Usagef("a %s:// URL does not parse; write it as %[1]s://user:password@host:port/database, "+
		"and percent-encode any of @ : / ? # & %% and space inside a part (%%40 for @)", scheme)
	// With one of these in a password, its tail would pass for a host or path.
	if end := strings.IndexAny(rest, "/?#"); end >= 0 && strings.Contains(rest[end:], "@") && scheme != NodeScheme {
		return Endpoint{}, malformed
	}
	u, err := url.Parse(scheme + "://" + rest)
	if err != nil || u.Fragment != "" || splitPassword.MatchString(u.RawQuery) || strings.Contains(strings.ToLower(u.Host+u.Path), "password=") {
		return Endpoint{}, malformed
	}
	e := Endpoint{Scheme: scheme, URL: u, Path: strings.TrimPrefix(u.Path, "/"), Options: parseOptions(u.RawQuery)}
	e.shown = scheme + "://" + u.Host + u.Path
	if name := u.User.Username(); name != "" {
		e.shown = scheme + "://" + name + "@" + u.Host + u.Path
	}
	return e, nil
}
