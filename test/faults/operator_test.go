package faults

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/graft-fleet/graft/internal/sandbox/httpfault"
)

var (
	refusals     = []httpfault.Kind{httpfault.TooManyRequests, httpfault.ServerError, httpfault.NotFound, httpfault.NotFound, httpfault.LostReply}
	commandsDeck = append([]httpfault.Kind{httpfault.Kill, httpfault.Silence}, refusals...)
	operatorDeck = slices.Concat(commandsDeck, refusals, refusals, []httpfault.Kind{httpfault.ExpiredWatch, httpfault.ExpiredWatch, httpfault.LostLease})
)

// fleetScript changes the inputs of all four controllers, and knows what must come of them.
type fleetScript struct {
	*trial
	organizations map[*run]*organization

	// clusters is by Shoot, and versions by vault item.
	clusters map[string]*cluster
	versions map[string]int
	static   string

	// The rest is of the round under way.
	actions []func(*run)
	// going has the names of what the round removes, or their beginnings.
	going    []string
	restored []objectID
}

// fleeting is in the names of what goes in the round in which it came.
const fleeting = "fleeting"

type cluster struct{ tier, preset, greeting string }

func TestTheOperatorUnderFaults(t *testing.T) {
	t.Parallel()
	calm, rough := &organization{}, &organization{}
	tr := newTrial(t, "operator", httpfault.Plan{Deck: operatorDeck, MaxGap: 8, Kill: rough.kill, TakeLease: rough.takeLease})
	calm.start(tr.calm)
	rough.start(tr.rough)
	s := &fleetScript{
		trial: tr, organizations: map[*run]*organization{tr.calm: calm, tr.rough: rough},
		clusters: map[string]*cluster{}, versions: map[string]int{},
	}
	tr.play(60, 12, 3, s.playRound)

	// What memory alone held together would now come apart.
	rough.kill()
	s.going, s.restored = nil, nil
	s.rotateItems()
	s.perform()
	tr.checkOutput()
}

func (s *fleetScript) do(action func(*organization)) {
	s.actions = append(s.actions, func(r *run) { action(s.organizations[r]) })
}

func (s *fleetScript) playRound() {
	s.going, s.restored = nil, nil
	names := slices.Sorted(maps.Keys(s.clusters))
	s.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	if len(names) == 0 {
		s.addShoot("a")
	} else {
		s.changeCluster(names[0])
		s.removeShoot(names[1])
	}
	s.addShoot("b")
	s.toggleStaticCluster()
	s.addAndRemove()
	s.rotateItems()
	s.actions = append(s.actions, s.personEdits(6, s.isGoing)...)
	s.perform()
}

func (s *fleetScript) isGoing(id objectID) bool {
	return strings.Contains(id.name, fleeting) || slices.Contains(s.restored, id) || slices.ContainsFunc(s.going, func(name string) bool { return strings.Contains(id.name, name) })
}

// perform spreads the round's actions over the time in which the operators work, and waits for the outcome.
func (s *fleetScript) perform() {
	s.random.Shuffle(len(s.actions), func(i, j int) { s.actions[i], s.actions[j] = s.actions[j], s.actions[i] })
	for _, action := range s.actions {
		s.both(action)
		time.Sleep(time.Duration(s.random.IntN(40)) * time.Millisecond)
	}
	s.actions = nil
	var calm, rough state
	await(s.T, func() error {
		if err := s.organizations[s.rough].leads(); err != nil {
			return err
		}
		rough = s.rough.state()
		if err := s.unmet(rough); err != nil {
			return fmt.Errorf("with faults: %w", err)
		}
		calm = s.calm.state()
		return errors.Join(s.unmet(calm), differences(calm, rough))
	})
	s.check(calm, rough, s.restored...)
}

func (s *fleetScript) newName(kind string) string { return fmt.Sprintf("%s%03d", kind, s.round) }

func (s *fleetScript) addShoot(letter string) {
	name, c := s.newName("shoot-"+letter), cluster{"bronze", s.newName("preset-" + letter), s.newName("hello")}
	s.clusters[name] = new(c)
	s.do(func(o *organization) { o.addShoot(name, c.tier, c.preset) })
	s.do(func(o *organization) { o.applyInHub(presetManifest, c.preset, c.greeting) })
}

func (s *fleetScript) removeShoot(name string) {
	preset := s.clusters[name].preset
	delete(s.clusters, name)
	s.going = append(s.going, name, preset)
	s.do(func(o *organization) { o.must(o.shoots[name].Delete(o.Context())) })
	s.do(func(o *organization) { o.delete(inHub("pluginpresets", preset)) })
}

// changeCluster relabels a Shoot, and either upgrades its release or moves it to another preset.
func (s *fleetScript) changeCluster(name string) {
	c, old := s.clusters[name], s.clusters[name].preset
	s.going = append(s.going, old+"-"+c.greeting)
	c.tier, c.greeting = s.newName("tier"), s.newName("hello")
	if s.random.IntN(4) == 0 {
		c.preset, s.going = s.newName("preset-c"), append(s.going, old)
		s.do(func(o *organization) { o.delete(inHub("pluginpresets", old)) })
	}
	s.do(func(o *organization) { o.applyInHub(presetManifest, c.preset, c.greeting) })
	s.do(func(o *organization) {
		o.must(o.shoots[name].Patch(o.Context(), fmt.Sprintf(`{"metadata":{"labels":{"tier":%q,"addon":%q}}}`, c.tier, c.preset)))
	})
}

func (s *fleetScript) toggleStaticCluster() {
	if name := s.static; name != "" {
		s.static, s.going = "", append(s.going, name)
		s.do(func(o *organization) { o.delete(inHub("secrets", name)) })
		return
	}
	s.static = s.newName("static")
	s.do(func(o *organization) { o.addStaticCluster(s.static) })
}

// addAndRemove takes a Shoot and a static cluster away again while the operator is still at work on them.
func (s *fleetScript) addAndRemove() {
	shoot, static, pause := s.newName(fleeting+"-shoot"), s.newName(fleeting+"-static"), time.Duration(s.random.IntN(600))*time.Millisecond
	s.do(func(o *organization) {
		o.applyInHub(presetManifest, shoot, "hello")
		o.addShoot(shoot, "bronze", shoot)
		time.Sleep(pause)
		o.addStaticCluster(static)
		time.Sleep(pause / 8)
		o.delete(inHub("secrets", static))
		o.must(o.shoots[shoot].Delete(o.Context()))
		o.delete(inHub("pluginpresets", shoot))
	})
}

// rotateItems gives two items a new password. The person spoils the Secret of the third, which must roll nothing.
func (s *fleetScript) rotateItems() {
	for i, name := range []string{"db", "mail", "queue"} {
		id := inHub("secrets", name)
		switch {
		case s.versions[name] == 0:
			s.versions[name] = 1
			s.both(func(r *run) { s.organizations[r].putItem(name, 1) })
			s.do(func(o *organization) { o.applyInHub(itemManifests, name) })
		case i != s.round%3:
			s.versions[name]++
			s.do(func(o *organization) { o.putItem(name, s.versions[name]) })
		case s.random.IntN(2) == 0:
			s.do(func(o *organization) { o.patch(id, `{"stringData":{"password":"guessed"}}`) })
		default:
			s.restored = append(s.restored, id)
			s.keys = slices.DeleteFunc(s.keys, func(key personsKey) bool { return key.object == id })
			s.do(func(o *organization) { o.delete(id) })
		}
	}
}

// unmet says what the operator has yet to do. It keeps two runs that are equally wrong, or equally late, from passing.
func (s *fleetScript) unmet(now state) (err error) {
	expect := func(want string, id objectID, path ...string) {
		if got := now.text(id, path...); got != want {
			err = errors.Join(err, fmt.Errorf("%s has %s %q, not %q", id, strings.Join(path, "."), got, want))
		}
	}
	var ready []objectID
	for name, c := range s.clusters {
		expect(c.tier, inHub("clusterkubeconfigs", name), "metadata", "labels", "tier")
		expect(c.greeting, inAddons("configmaps", c.preset), "data", "greeting")
		expect(planted+"-addon", inAddons("secrets", c.preset), "data", "token")
		ready = append(ready, inHub("clusters", name), inHub("plugins", c.preset+"-"+name), inHub("pluginpresets", c.preset))
	}
	if s.static != "" {
		ready = append(ready, inHub("clusters", s.static), inHub("clusterkubeconfigs", s.static))
	}
	for name, version := range s.versions {
		expect(password(version), inHub("secrets", name), "data", "password")
		expect(fmt.Sprint(version), inHub("deployments", name), "metadata", "generation") // One rollout for each rotation.
		ready = append(ready, inHub("onepassworditems", name))
	}
	for _, id := range append(ready, inHub("careinstructions", "shop")) {
		if condition := readyOf(now[id].plain); condition["status"] != "True" {
			err = errors.Join(err, fmt.Errorf("%s is not ready: %v", id, condition))
		}
	}
	for id := range now {
		// The subject of a deleted Shoot would go with its server.
		if s.isGoing(id) && id.resource != "clusterrolebindings" && !slices.Contains(s.restored, id) {
			err = errors.Join(err, fmt.Errorf("%s is still there: %v", id, now[id].plain["status"]))
		}
	}
	return err
}

func readyOf(obj map[string]any) map[string]any {
	for _, path := range conditionPaths {
		conditions, _, _ := unstructured.NestedSlice(obj, path...)
		for _, condition := range conditions {
			if fields := condition.(map[string]any); fields["type"] == "Ready" {
				return fields
			}
		}
	}
	return nil
}
