package secrets

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/graft-fleet/graft/internal/secrets/vault"
)

const defaultInterval = 600 * time.Second

// Options configure the controller.
type Options struct {
	Backend vault.Backend
	// Interval is the time between polls.
	Interval time.Duration
	// Namespaces limits this controller, and no other. Empty means all.
	Namespaces []string
	// AutoRestart counts where no annotation says whether a Deployment rolls.
	AutoRestart bool
	// AllowEmptyValues keeps keys whose value is empty.
	AllowEmptyValues bool
	// CopyAnnotations copies a OnePasswordItem's annotations, as its labels are.
	CopyAnnotations bool
}

// ReadEnvironment sets what the 1Password operator takes from its environment. It returns notes for the log.
func (o *Options) ReadEnvironment(getenv func(string) string) (notes []string, err error) {
	// A token that was saved by an editor, or by echo, ends in a newline, and may start with a byte order mark.
	get := func(name string) string { return strings.TrimSpace(strings.TrimPrefix(getenv(name), "\ufeff")) }

	o.Interval = defaultInterval
	if text := get("POLLING_INTERVAL"); text != "" {
		switch seconds, err := strconv.ParseInt(text, 10, 64); {
		case errors.Is(err, strconv.ErrSyntax):
			notes = append(notes, fmt.Sprintf("POLLING_INTERVAL is %q, which is no whole number of seconds, so it is %.0f", text, defaultInterval.Seconds()))
		case seconds < 1 || seconds > math.MaxInt32:
			return nil, fmt.Errorf("POLLING_INTERVAL is %s; set it to a number of seconds from 1 to %d", text, math.MaxInt32)
		default:
			o.Interval = time.Duration(seconds) * time.Second
		}
	}
	if o.Namespaces, err = namespacesIn(get("WATCH_NAMESPACE")); err != nil {
		return nil, err
	}
	var manageConnect bool
	for name, into := range map[string]*bool{"AUTO_RESTART": &o.AutoRestart, "MANAGE_CONNECT": &manageConnect} {
		if *into, err = parseBool(get(name)); err != nil && get(name) != "" {
			return nil, fmt.Errorf("%s is %q; set it to true or false", name, get(name))
		}
	}
	if manageConnect {
		notes = append(notes, "MANAGE_CONNECT is set, but graft does not install Connect; an existing one is left alone")
	}

	host, token, account := get("OP_CONNECT_HOST"), get("OP_CONNECT_TOKEN"), get("OP_SERVICE_ACCOUNT_TOKEN")
	switch hasConnect := host != "" && token != ""; {
	case hasConnect && account != "":
		return nil, errors.New("both back ends are configured; unset OP_SERVICE_ACCOUNT_TOKEN, or OP_CONNECT_HOST and OP_CONNECT_TOKEN")
	case hasConnect:
		if o.Backend, err = vault.NewConnect(host, token); err != nil {
			return nil, fmt.Errorf("OP_CONNECT_HOST: %w", err)
		}
	case account != "":
		if o.AllowEmptyValues {
			o.AllowEmptyValues, notes = false, append(notes, "--allow-empty-values has no effect with a service account")
		}
		o.Backend = vault.NewServiceAccount(account)
	default:
		return nil, errors.New("no back end is configured; set OP_CONNECT_HOST and OP_CONNECT_TOKEN, or OP_SERVICE_ACCOUNT_TOKEN")
	}
	return notes, nil
}

func namespacesIn(list string) ([]string, error) {
	var names []string
	for name := range strings.SplitSeq(list, ",") {
		if name = strings.TrimSpace(name); name == "" || slices.Contains(names, name) {
			continue
		}
		if len(validation.IsDNS1123Label(name)) > 0 {
			return nil, fmt.Errorf("WATCH_NAMESPACE: %q is not the name of a namespace; separate names with commas", name)
		}
		names = append(names, name)
	}
	if list != "" && len(names) == 0 {
		return nil, fmt.Errorf("WATCH_NAMESPACE is %q, which names no namespace; unset it to watch all", list)
	}
	return names, nil
}

func parseBool(text string) (bool, error) { return strconv.ParseBool(strings.ToLower(text)) }
