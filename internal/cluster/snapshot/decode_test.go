package snapshot

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kubedry/kubedry/internal/kube"
)

func fixture(tb testing.TB, format int) *Snapshot {
	packed, err := os.ReadFile(fmt.Sprintf("testdata/format-%d.snapshot", format))
	if err != nil {
		tb.Fatal(err)
	}
	s, err := Parse(packed)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

// checkDecodesAsKubernetes compares Decode with the decoder of the API server.
func checkDecodesAsKubernetes(t *testing.T, kind Type, item []byte) {
	t.Helper()
	want := kind.newValue()
	var into any = want
	if custom, isCustom := want.(*unstructured.Unstructured); isCustom {
		into = &custom.Object
	}
	wantErr := utiljson.Unmarshal(item, into)
	want.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind())
	got, err := kind.Decode(item)
	switch {
	case fmt.Sprint(err) != fmt.Sprint(wantErr):
		t.Errorf("%s gave the error %v, want %v", item, err, wantErr)
	case err == nil && !reflect.DeepEqual(got, want):
		t.Errorf("%s differs:\n%s", item, cmp.Diff(want, got))
	}
}

func TestDecodeReadsTheFixturesAsKubernetesDoes(t *testing.T) {
	for format := 1; format <= Format; format++ {
		for _, list := range fixture(t, format).Lists {
			for _, item := range list.Items {
				checkDecodesAsKubernetes(t, list.Type, item)
			}
		}
	}
}

// oddFields has fields of an object that decoders of JSON may disagree on.
var oddFields = []string{
	`"Spec":{"nodeName":"a"},"spec":{"NodeName":"b","node_name":"c"}`,
	`"spec":{"nodeName":"a","nodeName":null},"spec":{"hostname":"b"}`,
	`"spec":{"containers":[{"name":"a","image":"b"}],"containers":[{"name":"c"}]}`,
	`"spec":{"containers":[],"volumes":null,"nodeSelector":{},"overhead":{"cpu":1.5,"memory":null}}`,
	`"spec":{"nodeName":"a` + "\xff" + `\ud800\u00e9","host\u006eame":"b"}`,
	`"spec":{"priority":1.0}`,
	`"spec":{"priority":1e2}`,
	`"spec":{"priority":"1"}`,
	`"spec":{"priority":4294967296}`,
	`"spec":{"priority":-0,"activeDeadlineSeconds":9007199254740993}`,
	`"spec":{"containers":[{"livenessProbe":{"tcpSocket":{"port":80},"httpGet":{"port":"web"}}}]}`,
	`"spec":[]`,
	`"status":{"startTime":null,"conditions":[null,{"lastProbeTime":"2026-01-01T01:00:00+01:00"}]}`,
	`"status":{"startTime":"today"}`,
	`"data":{"a":"YQ==\n","b":"","c":null,"d":[1,2]}`,
	`"data":{"a":"hunter2!"}`,
	`"data":{"a":12345678}`,
	`"metadata":{"name":"a","labels":{"a":"b"},"labels":{"c":"d"}}`,
	`"spec":{"volumes":[{"name":"a"}],"volumes":null,"initContainers":[],"initContainers":[{"name":"a"}]}`,
}

func TestDecodeReadsOddItemsAsKubernetesDoes(t *testing.T) {
	kinds := []Type{
		{Version: "v1", Kind: "Pod"},
		{Version: "v1", Kind: "Secret"},
		{Group: "example.com", Version: "v1", Kind: "Widget"},
	}
	for _, fields := range oddFields {
		for _, kind := range kinds {
			checkDecodesAsKubernetes(t, kind, []byte(`{"metadata":{"name":"a"},`+fields+`}`))
		}
	}
}

// fill sets every field of a value, to a depth, except where its type has a JSON form of its own.
func fill(value reflect.Value, depth int) {
	if _, hasOwnForm := value.Addr().Interface().(json.Unmarshaler); hasOwnForm || depth == 0 {
		return
	}
	switch value.Kind() {
	case reflect.String:
		value.SetString("a")
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Int32, reflect.Int64:
		value.SetInt(1)
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), depth)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), depth)
	case reflect.Map:
		key, element := reflect.New(value.Type().Key()).Elem(), reflect.New(value.Type().Elem()).Elem()
		fill(key, depth)
		fill(element, depth)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(key, element)
	case reflect.Struct:
		for _, field := range value.Fields() {
			if field.CanSet() {
				fill(field, depth-1)
			}
		}
	}
}

func TestDecodeReadsEveryFieldAsKubernetesDoes(t *testing.T) {
	for gvk := range kube.Scheme().AllKnownTypes() {
		kind := Type{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind}
		value := kind.newValue()
		if _, isNoObject := value.(*unstructured.Unstructured); isNoObject {
			continue
		}
		depth := 12
		if gvk.Kind == "CustomResourceDefinition" { // a schema holds schemas
			depth = 7
		}
		fill(reflect.ValueOf(value).Elem(), depth)
		item, err := json.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		if err := jsonv2.Unmarshal(item, kind.newValue(), kubernetesRules); err != nil {
			t.Errorf("%s needs the slow decoder: %v", gvk, err)
		}
		checkDecodesAsKubernetes(t, kind, item)
	}
}
