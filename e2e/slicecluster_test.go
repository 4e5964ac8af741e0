package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/kubedry/kubedry/internal/kube"
)

// This file draws the random clusters of TestSliceAgreesWithWhole. testdata/slice/cluster.yaml has their manifests.

// randomCluster has about 330 pods. Each pod of an app requests one CPU, so room is counted in pods.
type randomCluster struct {
	random *rand.Rand
	Nodes  []*randomNode
	Teams  []string
	Apps   []*randomApp
	// HasWebhook is set if a webhook must admit the pods of the apps that are "checked".
	HasWebhook bool
}

type randomNode struct {
	Name, Pool, Zone string
	Number           int
	// Room is how many more pods of one CPU the node takes.
	Room int
}

// randomApp is a workload with its Service, ConfigMap, Secret and ServiceAccount.
type randomApp struct {
	Namespace, Name, Pool string
	Number, Replicas      int
	// Traits choose parts of the app's manifests, and changes pick their targets by them.
	Traits []string
	Calls  []appCall
	// Leader is the app that its pod affinity names, and Reader the one whose account its RoleBinding names.
	Leader, Reader *randomApp
	// Nodes has the nodes on which the scheduler has put its pods.
	Nodes []string
}

// appCall is a call to an app's Service. Via is the place in the caller's manifests that has the address.
type appCall struct {
	To  *randomApp
	Via string
}

// Is reports whether the app has a trait. Its name and its pool count as traits.
func (a *randomApp) Is(trait string) bool {
	return trait == a.Name || trait == a.Pool || slices.Contains(a.Traits, trait)
}

// Host returns the name by which other namespaces reach the app.
func (a *randomApp) Host() string { return a.Name + "." + a.Namespace + ".svc" }

// Target returns the arguments that name the workload to kubectl.
func (a *randomApp) Target() string {
	if a.Is("db") {
		return "statefulset/db -n " + a.Namespace
	}
	return "deployment/" + a.Name + " -n " + a.Namespace
}

func (a *randomApp) mark(traits ...string) { a.Traits = append(a.Traits, traits...) }

const teamsInACluster = 34

// newRandomCluster returns the cluster of a number. Ten numbers in a row have each kind of cluster.
func newRandomCluster(number int) *randomCluster {
	c := &randomCluster{random: rand.New(rand.NewPCG(3, uint64(number))), HasWebhook: number%2 == 1}
	// The general pool has room for the pods of two of its nodes, or for a few pods, or for none.
	c.addPool("general", 24, []int{18, 3, 18, 0, 12}[number%5])
	c.addPool("batch", 6, oneOf(c.random, 0, 1, 8))
	c.addPool("arm", 3, oneOf(c.random, 2, 6))
	c.addPool("edge", 3, 9)
	for i := range teamsInACluster {
		c.addTeam(i)
	}
	c.addApp("ingress", "controller", "edge", 2)
	c.addApp("policy", "webhook", "general", oneOf(c.random, 1, 2))
	c.addCallsAcrossTeams()
	c.addPlacement()
	c.addPolicies()
	if number%3 != 2 {
		c.addProblems()
	}
	return c
}

func (c *randomCluster) addPool(pool string, size, room int) {
	var nodes []*randomNode
	for i := range size {
		nodes = append(nodes, &randomNode{
			Name: fmt.Sprint(pool, "-", i+1), Pool: pool, Zone: fmt.Sprint("zone-", 1+i%3),
			Number: len(c.Nodes) + i + 1,
		})
	}
	order := c.random.Perm(size)
	for i := range room {
		nodes[order[i%size]].Room++
	}
	c.Nodes = append(c.Nodes, nodes...)
}

func (c *randomCluster) addApp(namespace, name, pool string, replicas int) *randomApp {
	app := &randomApp{Namespace: namespace, Name: name, Pool: pool, Number: len(c.Apps) + 1, Replicas: replicas}
	c.Apps = append(c.Apps, app)
	return app
}

// addTeam adds a namespace in which web calls api, beside a database, a cache or a worker.
func (c *randomCluster) addTeam(i int) {
	team := fmt.Sprint("team-", i+1)
	c.Teams = append(c.Teams, team)
	web := c.addApp(team, "web", "general", oneOf(c.random, 2, 3, 4))
	api := c.addApp(team, "api", "general", oneOf(c.random, 1, 2, 3))
	web.call(api, "variable")
	switch i % 3 {
	case 0:
		api.call(c.addApp(team, "db", "general", oneOf(c.random, 1, 2, 3)), "variable")
	case 1:
		api.call(c.addApp(team, "cache", "general", 1), "configmap")
	case 2:
		c.addApp(team, "worker", "batch", oneOf(c.random, 2, 3))
	}
}

func (a *randomApp) call(to *randomApp, via string) {
	a.Calls = append(a.Calls, appCall{to, via})
	if a.Namespace != to.Namespace {
		a.mark("caller")
		to.mark("callee", "callee-by-"+via)
	}
}

// with returns the apps that have all of some traits. A trait that starts with "!" is one that they lack.
func (c *randomCluster) with(traits ...string) []*randomApp {
	return kube.Filter(c.Apps, func(a *randomApp) bool {
		return !slices.ContainsFunc(traits, func(trait string) bool {
			if trait[0] == '!' {
				return a.Is(trait[1:])
			}
			return !a.Is(trait)
		})
	})
}

// deal gives a trait to so many random apps among those with some other traits, and returns them.
func (c *randomCluster) deal(trait string, count int, among ...string) []*randomApp {
	apps := c.with(among...)
	c.random.Shuffle(len(apps), func(i, j int) { apps[i], apps[j] = apps[j], apps[i] })
	for _, app := range apps[:count] {
		app.mark(trait)
	}
	return apps[:count]
}

// elsewhere returns a random app with some traits, in another namespace than that of app.
func (c *randomCluster) elsewhere(app *randomApp, traits ...string) *randomApp {
	isElsewhere := func(other *randomApp) bool { return other.Namespace != app.Namespace }
	return oneOf(c.random, kube.Filter(c.with(traits...), isElsewhere)...)
}

// addCallsAcrossTeams makes chains of up to four teams, and has a few teams share one cache.
func (c *randomCluster) addCallsAcrossTeams() {
	ways := []string{"variable", "init", "configmap", "alias", "secret", "init", "probe", "cronjob"}
	apis, made := c.with("api"), 0
	for i, api := range apis[1:] {
		if i%4 != 3 && (i < 12 || c.random.IntN(3) == 0) {
			apis[i].call(api, ways[made%len(ways)])
			made++
		}
	}
	shared := c.deal("shared", 1, "cache")[0]
	for range 3 {
		if web := c.elsewhere(shared, "web"); !web.Is("caller") {
			web.call(shared, oneOf(c.random, "variable", "init"))
		}
	}
	c.deal("collector", 1, "cache", "!shared") // of a DaemonSet
}

// addPlacement deals out all that the scheduler heeds. An app that is "placed" has a rule about other pods.
func (c *randomCluster) addPlacement() {
	for _, app := range c.deal("placed", 4, "web") {
		app.Pool = "arm"
	}
	loner := c.deal("loner", 1, "arm")[0]
	loner.Replicas = 3 // one on each node of its pool
	for _, trait := range []string{"apart", "rather-apart", "spread", "rather-spread", "host-port"} {
		for _, app := range c.deal(trait, 4, "general", "!placed", "!cache", "!webhook") {
			app.mark("placed")
		}
	}
	for _, trait := range []string{"follower", "zone-follower", "rather-follower", "avoider"} {
		for _, app := range c.deal(trait, 2, "web", "!placed") {
			app.Leader = c.elsewhere(app, "api", "!placed")
			app.Leader.mark("leader", "leader-of-"+trait)
			app.mark("placed")
		}
	}
	// Few apps share a priority below the default, so that a preemption seldom has a choice of victims.
	c.deal("lowest", 1, "worker")
	c.deal("low", 2, "worker", "!lowest")
	c.deal("lowest", 1, "web", "!placed")
	c.deal("high", 3, "api")
}

func (c *randomCluster) addPolicies() {
	c.deal("budget", 20, "!cache", "!webhook", "!controller")
	c.deal("blocking-budget", 2, "!budget", "general", "!webhook")
	c.deal("autoscaled", 3, "web", "!placed")
	c.deal("routed", 8, "web")
	c.deal("node-port", 3, "web")
	c.deal("nightly", 3, "worker")
	c.deal("cluster-reader", 1, "worker")
	for _, app := range c.deal("shares", 4, "api") {
		app.Reader = c.elsewhere(app, "worker")
	}
	// These traits are about the whole namespace of an api.
	c.deal("quota", 8, "api")
	c.deal("guarded", 6, "api", "callee")
	c.deal("checked", 6, "api")
	c.deal("large", 10, "api") // it has so many idle workloads that a slice may leave some of the others out
	for _, app := range c.with("caller") {
		if slices.ContainsFunc(app.Calls, func(call appCall) bool { return call.To.Is("guarded") }) {
			app.mark("admitted")
		}
	}
}

// addProblems adds what is wrong, or under way, before any change.
func (c *randomCluster) addProblems() {
	team := func() string { return oneOf(c.random, c.Teams...) }
	c.addApp(team(), "crashing", "general", 1).mark("broken")
	// It can start once the loner has left a node of the pool.
	c.addApp(c.elsewhere(c.with("loner")[0], "api").Namespace, "waiting", "arm", 1).mark("broken")
	if c.random.IntN(2) == 0 {
		c.addApp(team(), "oversized", "general", 1).mark("broken")
	}
	if c.random.IntN(2) == 0 {
		c.deal("shrinking", 1, "autoscaled")
	}
}

// Room returns how many more pods of one CPU a pool takes.
func (c *randomCluster) Room(pool string) (room int) {
	for _, node := range c.Nodes {
		if node.Pool == pool {
			room += node.Room
		}
	}
	return room
}

// PodsIn returns how many pods the apps of a namespace have.
func (c *randomCluster) PodsIn(namespace string) (pods int) {
	for _, app := range c.Apps {
		if app.Namespace == namespace {
			pods += app.Replicas
		}
	}
	return pods
}
