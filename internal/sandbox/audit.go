package sandbox

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// Request is one request that an API server received.
type Request struct {
	// Verb is a Kubernetes verb, such as "list" or "patch".
	Verb string
	// Resource is empty for a path such as /version.
	Group, Resource, Subresource string
	Namespace, Name              string
	URI                          string
	User, UserAgent              string
	// Code is the HTTP status, or 0 if the server has not answered yet.
	Code int
	// Time is when the request arrived.
	Time time.Time
}

// IsWrite tells whether the request tried to change something, even if it failed, changed nothing or
// was a dry run. A token request counts. Access and token reviews, which only ask, do not.
func (r Request) IsWrite() bool {
	if r.Group == "authorization.k8s.io" || r.Group == "authentication.k8s.io" {
		return false
	}
	return slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb)
}

func (r Request) String() string {
	return fmt.Sprintf("%s %s by %s (%s): %d", r.Verb, r.URI, r.User, r.UserAgent, r.Code)
}

// The arrival of each request is logged as well as its end, because a client can have the reply
// before the server has logged the end.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
rules:
- level: None
  users: [system:apiserver, ` + controllerManagerUser + `]
- level: None
  nonResourceURLs: [/readyz]
- level: Metadata
`

// answerTimeout bounds the wait for requests that are still being served.
const answerTimeout = 2 * time.Second

func (cp *ControlPlane) prepareAudit() (flags []string, err error) {
	cp.audit = &auditLog{path: cp.path("audit.log"), unanswered: map[string]int{}}
	policy := cp.path("audit-policy.yaml")
	return []string{
		"--audit-policy-file=" + policy,
		"--audit-log-path=" + cp.audit.path,
		"--audit-log-mode=blocking",
		"--audit-log-maxsize=1000000", // Megabytes: never rotate.
	}, errors.Join(os.WriteFile(policy, []byte(auditPolicy), 0o600), os.WriteFile(cp.audit.path, nil, 0o600))
}

// Requests returns, from the server's audit log, all requests that have arrived so far, except those of
// the server itself and its controller manager. A later call returns the same requests and more, in the
// same order, so the length of one result marks a point in time for the next.
func (cp *ControlPlane) Requests() ([]Request, error) {
	if cp.audit == nil {
		return nil, errors.New("this control plane was started with NoAudit")
	}
	return cp.audit.snapshot()
}

type auditLog struct {
	path string

	mu         sync.Mutex
	offset     int64
	requests   []Request
	unanswered map[string]int // From audit ID to index in requests.
}

func (l *auditLog) snapshot() ([]Request, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.readNew(); err != nil {
		return nil, err
	}
	count := len(l.requests)
	ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
	defer cancel()
	for l.awaitsAnswerBefore(count) && ctx.Err() == nil {
		time.Sleep(2 * time.Millisecond)
		if err := l.readNew(); err != nil {
			return nil, err
		}
	}
	return slices.Clone(l.requests[:count]), nil
}

func (l *auditLog) awaitsAnswerBefore(count int) bool {
	for _, i := range l.unanswered {
		if i < count && l.requests[i].Verb != "watch" {
			return true
		}
	}
	return false
}

func (l *auditLog) readNew() error {
	file, err := os.Open(l.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if _, err := file.Seek(l.offset, io.SeekStart); err != nil {
		return err
	}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil // Half a line is read again next time.
		}
		if err != nil {
			return err
		}
		if err := l.add(line); err != nil {
			return fmt.Errorf("%s: %w", l.path, err)
		}
		l.offset += int64(len(line))
	}
}

func (l *auditLog) add(line []byte) error {
	var event struct {
		AuditID, Stage, Verb, RequestURI, UserAgent string
		User                                        struct{ Username string }
		ObjectRef                                   struct{ APIGroup, Resource, Subresource, Namespace, Name string }
		ResponseStatus                              struct{ Code int }
		RequestReceivedTimestamp                    time.Time
	}
	if err := json.Unmarshal(line, &event); err != nil {
		return err
	}
	object := event.ObjectRef
	request := Request{
		Verb: strings.ToLower(event.Verb), URI: event.RequestURI,
		Group: object.APIGroup, Resource: object.Resource, Subresource: object.Subresource,
		Namespace: object.Namespace, Name: object.Name,
		User: event.User.Username, UserAgent: event.UserAgent,
		Code: event.ResponseStatus.Code, Time: event.RequestReceivedTimestamp,
	}
	i, arrived := l.unanswered[event.AuditID]
	switch {
	case arrived:
		l.requests[i] = request
		delete(l.unanswered, event.AuditID)
	case event.Stage == "RequestReceived":
		l.unanswered[event.AuditID] = len(l.requests)
		l.requests = append(l.requests, request)
	case event.Stage == "ResponseStarted": // A failed authentication has only this stage.
		l.requests = append(l.requests, request)
	}
	return nil
}
