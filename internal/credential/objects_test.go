package credential

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

func decoded(t rapid.TB, text string) (document any) {
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		t.Fatal(err)
	}
	return document
}

func maskFound(Found) string { return Mask }

func TestReplace(t *testing.T) {
	given, want := unmarked(`
metadata:
  labels: {token: kept}
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"spec":{"env":[{"name":"DB_PASSWORD","value":"«canary»"}],"replicas":12345678901234567890}}
    acme.test/api-token: «canary»
    cert-manager.io/inject-ca-from-secret: shop/ca
spec:
  selector: {matchLabels: {secret: kept}}
  tolerations: [{key: token, operator: Equal, value: kept}]
  resources: {limits: {acme.test/token: "2"}}
  env:
  - {name: DB_PASSWORD, value: «two words»}
  - {name: ADMIN_PASSWORD, value: $(DB_PASSWORD)}
  - {name: DATABASE_URL, value: "postgres://app:«canary»@db/shop"}
  - {name: TOKEN, valueFrom: {secretKeyRef: {name: db, key: token}}}
  httpHeaders: [{name: Authorization, value: Basic «Y2FuYXJ5»}, {name: Accept, value: text/plain}]
  args: [--password, «canary», --token-file, /run/token]
  volumes: [{name: token, secret: {secretName: db}}]
  values: {adminPassword: «48151623», maxToken: 4096, apiKey: {value: «canary»}, passwords: [«one», «two»]}
  manifest: {kind: Secret, data: {anything: «Y2FuYXJ5»}}
  data: [{secretKey: username, remoteRef: {key: prod/db}}]
  openAPIV3Schema: {properties: {password: {description: "password: a text"}}}
binaryData: {logo: AAEC, store.p12: «AAEC», settings: «cGFzc3dvcmQ9Y2FuYXJ5»}
`)
	if got := Replace(decoded(t, given), maskFound); !reflect.DeepEqual(got, decoded(t, want)) {
		text, _ := yaml.Marshal(got)
		t.Errorf("got\n%s", text)
	}
}

func TestDistinctiveLeavesOutWhatMaskingWouldGiveAway(t *testing.T) {
	got := Distinctive(decoded(t, `{name: shop-db, a: {password: shop-db}, b: {password: postgres},
		c: {password: x1}, d: {password: canary-42}}`))
	if !slices.Equal(got, []string{"canary-42"}) {
		t.Errorf("got %q", got)
	}
}

// canaries draws passwords that no other text of these tests contains.
var canaries = rapid.StringMatching(`Canary[0-9][A-Za-z0-9!%*+_.~-]{0,12}[a-z]`)

// plant returns an object that has a canary in one of the places that a manifest may have one.
func plant(t *rapid.T, canary string) any {
	names := []string{"password", "DB_PASSWORD", "apiKey", "client-secret", "auth.token", "PGPASSWORD"}
	name := rapid.SampledFrom(names).Draw(t, "name")
	planted := rapid.SampledFrom([]any{
		map[string]any{name: canary},
		map[string]any{"name": name, "value": canary},
		[]any{"serve", "--" + name, canary},
		[]any{"--" + name + "=" + canary},
		"postgres://app:" + canary + "@db/shop",
		"https://example.test/?page=1&" + name + "=" + canary,
		"mode=fast\n" + name + "=" + canary + "\n",
		"db:\n  " + name + ": " + canary + "\n",
		"{\n  \"" + name + "\": \"" + canary + "\"\n}\n",
	}).Draw(t, "place")
	wrappers := rapid.SampledFrom([]string{"map", "list", "annotation"})
	for _, wrapper := range rapid.SliceOfN(wrappers, 0, 4).Draw(t, "wrappers") {
		planted = map[string]any{"spec": planted}
		switch wrapper {
		case "list":
			planted = []any{planted}
		case "annotation":
			text, _ := json.Marshal(planted)
			planted = string(text) + "\n"
		}
	}
	return map[string]any{"spec": planted}
}

func TestNoCanarySurvivesAndMaskingAgainChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		canary := canaries.Draw(t, "canary")
		object, _ := json.Marshal(plant(t, canary))
		if found := Find(decoded(t, string(object))); len(found) != 1 || found[0].Value != canary {
			t.Fatalf("found %+v in %s", found, object)
		}
		once := ReplaceInJSON(object, maskFound)
		twice := ReplaceInJSON(once, maskFound)
		if strings.Contains(string(once), "Canary") || string(twice) != string(once) {
			t.Fatalf("%s becomes %s, and then %s", object, once, twice)
		}
	})
}

func TestAnyTextCanBeMasked(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"password", "--token", "name", "value", "MY_KEY", "=", ":", ": ", " ", "\n", "\n  ", `"`, "'", `\`, `\n`,
		"|", "{", "}", "${", ",", "-", "://", "@", "a", "Bearer ", "é", Mask,
	})
	rapid.Check(t, func(t *rapid.T) {
		for range 100 {
			text := strings.Join(rapid.SliceOfN(pieces, 0, 12).Draw(t, "pieces"), "")
			done := 0
			for _, s := range findInText(text) {
				if s.start < done || s.end <= s.start || s.end > len(text) {
					t.Fatalf("%q has the span %v", text, s)
				}
				done = s.end
			}
		}
	})
}

func TestMaskFieldsLeavesTheOriginal(t *testing.T) {
	type result struct {
		Lines []string
		Inner *result
		Notes map[string]any
	}
	build := func(text string) result {
		return result{Lines: []string{text}, Inner: &result{Notes: map[string]any{"a": text}}}
	}
	original := build("token=canary")
	got := MaskFields(original, MaskText)
	if !reflect.DeepEqual(got, build("token="+Mask)) || !reflect.DeepEqual(original, build("token=canary")) {
		t.Errorf("got %+v from %+v", got, original)
	}
}

func TestPlaceholders(t *testing.T) {
	var writing, another, reading Placeholders
	made := writing.For("canary")
	if !IsPlaceholder(made) || writing.For("canary") != made || writing.For(made) != made {
		t.Errorf("%s is not the one placeholder of its value", made)
	}
	if another.For("canary") == made {
		t.Error("two snapshots have the same salt")
	}
	if got := MaskText("in " + made); got != "in "+Mask {
		t.Errorf("a report would show the fingerprint: %s", got)
	}

	// Snapshots on users' disks have this one.
	const stored = "MASKEDabcdefghiji6kf"
	reading.Collect([]byte(`{"value":"` + stored + `"}`))
	if got := reading.Recognise("canary"); got != stored || reading.For("canary") != stored {
		t.Errorf("the same value is taken for %s, %s", got, reading.For("canary"))
	}
	if got := reading.Recognise("another"); got != "another" {
		t.Errorf("another value is taken for %s", got)
	}
}
