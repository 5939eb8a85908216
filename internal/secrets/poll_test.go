package secrets

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	onepassword "github.com/graft-fleet/graft/api/onepassword/v1"
	"github.com/graft-fleet/graft/internal/sandbox/connect"
	"github.com/graft-fleet/graft/internal/sandbox/sandboxtest"
)

func TestIdlePollsAndRestartsWriteNothingAndFetchNothing(t *testing.T) {
	f := newFixture(t)
	f.connect.AddVault("Unused")
	f.create(f.deployment("web", asking(dbPath, "other")), f.item("missing", "vaults/shop/items/missing", nil))
	f.synced(kv{"note": "x"})
	f.secret("other")
	f.awaitReason("missing", onepassword.ReasonItemNotFound)
	f.equal(4, len(f.writes()))

	lists, polls := f.calls("/items"), f.calls("/vaults")
	f.awaitPolls(21)
	lists, polls = f.calls("/items")-lists, f.calls("/vaults")-polls
	if lists < 1 || lists > polls/10+1 {
		t.Errorf("%d polls listed items %d times", polls, lists)
	}
	f.stop()
	f.start()
	f.awaitPolls(4)
	f.equal([]int{4, 1}, []int{len(f.writes()), f.calls(f.db.ID)})
}

func TestUnrelatedSecretsAreNeverReadAndNothingIsListedClusterWide(t *testing.T) {
	f := newFixture(t)
	f.create(&corev1.Secret{ObjectMeta: f.meta("unrelated", nil), StringData: kv{"a": "b"}})
	var lists atomic.Int32
	f.config = rest.CopyConfig(f.config)
	f.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			path := request.URL.Path
			if listed := request.Method == http.MethodGet && strings.HasSuffix(path, "/secrets"); listed {
				lists.Add(1)
				if !strings.Contains(request.Header.Get("Accept"), "as=PartialObjectMetadata") {
					t.Errorf("%s asked for whole Secrets", request.URL)
				}
			}
			if strings.HasSuffix(path, "/unrelated") || (strings.Contains(path, "/v1/") && !strings.Contains(path, f.namespace)) {
				t.Errorf("requested %s", request.URL)
			}
			return next.RoundTrip(request)
		})
	})
	f.synced(nil)
	f.awaitPolls(2)
	f.equal(true, lists.Load() > 0)
}

func TestAChangeThatMovesNoContentVersionArrivesByTheTenthPoll(t *testing.T) {
	f := newFixture(t)
	f.synced(nil)
	f.connect.FreezeContentVersions()
	f.rotate("password", "two")
	f.awaitData("db", kv{"password": "two"})
	f.db.State = "ARCHIVED"
	f.rotate("password", "three")
	f.awaitReason("db", onepassword.ReasonItemNotFound)
}

func TestNewSourcesAndSyncRequestsDoNotWaitForAPoll(t *testing.T) {
	f := newFixture(t)
	f.options.Interval = time.Hour
	f.synced(nil)
	f.connect.FreezeContentVersions()
	f.put(`say "hi" & ?=%2F`, "password", "quoted")
	f.create(f.item("quoted", `vaults/SHOP/items/say "hi" & ?=%2F`, nil))
	f.awaitData("quoted", kv{"password": "quoted"})

	f.rotate("password", "two")
	f.patchItem("db", `{"metadata":{"annotations":{"`+onepassword.AnnotationSyncRequest+`":"now"}}}`)
	await(f, "db", func(item *onepassword.OnePasswordItem) error { return same("now", item.Status.ObservedSyncRequest) })
	f.equal(kv{"password": "two"}, dataOf(f.secret("db")))
}

func TestATieKeepsTheRecordedItem(t *testing.T) {
	f := newFixture(t)
	twin := func(id int, created time.Time) {
		f.connect.Put(f.vault, connect.Item{ID: fmt.Sprintf("aa%024d", id), Title: "db", CreatedAt: created, Fields: connect.Fields("password", fmt.Sprint(id))})
	}
	f.synced(nil)
	twin(2, f.db.CreatedAt)
	twin(1, f.db.CreatedAt)
	twin(0, f.db.CreatedAt.Add(time.Second))
	f.create(f.item("new", dbPath, nil))
	f.awaitData("new", kv{"password": "1"})
	f.stop()
	f.start()
	f.awaitPolls(4)
	f.equal(kv{"password": "one"}, dataOf(f.secret("db")))
	twin(3, f.db.CreatedAt.Add(-time.Second))
	f.awaitData("db", kv{"password": "3"})
}

func TestAnOutageShowsAfterThreePollsAndKeepsTheData(t *testing.T) {
	f := newFixture(t)
	f.synced(nil)
	before := len(f.writes())
	f.connect.SetFault(&connect.Fault{Status: http.StatusForbidden, Times: 2})
	f.awaitPolls(5)
	f.equal(before, len(f.writes()))

	for i, path := range []string{"/vaults", "/items", "/items/", "/content"} {
		last := dataOf(f.secret("db"))
		f.connect.SetFault(&connect.Fault{Path: path, Status: http.StatusInternalServerError})
		f.db.Files = []connect.File{{Name: "file", Content: []byte(path)}}
		f.rotate("password", fmt.Sprint(i))
		f.awaitReason("db", onepassword.ReasonUnavailable)
		f.equal(last, dataOf(f.secret("db")))
		f.awaitReadyGauge("db", 0)
		f.connect.SetFault(nil)
		f.awaitData("db", kv{"password": fmt.Sprint(i), "file": path})
		f.awaitReason("db", onepassword.ReasonSynced)
		f.awaitReadyGauge("db", 1)
	}
}

func (f *fixture) awaitReadyGauge(name string, want float64) {
	f.Helper()
	sandboxtest.Eventually(f.T, func() error {
		var sample dto.Metric
		f.must(readyGauge.WithLabelValues(f.namespace, name).Write(&sample))
		return same(want, sample.GetGauge().GetValue())
	})
}

func TestAHangingPollIsGivenUp(t *testing.T) {
	f := newFixture(t)
	f.synced(nil)
	f.connect.SetFault(&connect.Fault{Path: "/vaults", Times: 1})
	f.rotate("password", "two")
	f.awaitData("db", kv{"password": "two"})
}

func TestAHangingRequestIsRetriedAndHoldsUpNoOtherItem(t *testing.T) {
	f := newFixture(t)
	slow := f.put("slow", "password", "slow")
	f.connect.SetFault(&connect.Fault{Path: slow.ID, Times: 1})
	f.create(f.item("slow", slow.Path(), nil))
	f.synced(nil)
	f.rotate("password", "two")
	f.awaitData("db", kv{"password": "two"})
	f.awaitData("slow", kv{"password": "slow"})
	f.equal(2, f.calls(slow.ID))
}

func TestARateLimitPausesAllCalls(t *testing.T) {
	f := newFixture(t)
	f.synced(nil)
	f.connect.SetFault(&connect.Fault{Status: http.StatusTooManyRequests, RetryAfter: "3600", Times: 1})
	f.awaitReason("db", onepassword.ReasonRateLimited)
	before := f.calls("")
	f.create(f.deployment("web", asking("vaults/shop/items/new", "new")))
	f.awaitEvent("web", onepassword.ReasonRateLimited)
	f.equal(before, f.calls(""))
}

func TestCallsResumeAfterARateLimitThatNamesNoTime(t *testing.T) {
	f := newFixture(t)
	f.options.Interval = time.Hour
	f.connect.SetFault(&connect.Fault{Status: http.StatusTooManyRequests, Times: 1})
	f.synced(nil)
	f.equal([]int{2, 1}, []int{f.calls("/vaults"), f.calls(f.db.ID)})
}

func TestADeletedSecretIsRestoredInAnOutageThatBeganBeforeTheStart(t *testing.T) {
	f := newFixture(t)
	f.synced(nil)
	f.stop()
	f.connect.SetFault(&connect.Fault{Status: http.StatusServiceUnavailable})
	f.start()
	f.awaitReason("db", onepassword.ReasonUnavailable)
	f.must(f.client.Delete(t.Context(), f.secret("db")))
	f.awaitData("db", kv{"password": "one"})
}
