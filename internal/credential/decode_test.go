package credential

import (
	"bytes"
	"encoding/json"
	"testing"
)

func FuzzDecodeDocumentAgreesWithEncodingJSON(f *testing.F) {
	for _, text := range []string{
		`{"b":[1.50,1e400,9007199254740993,true,false,null,[],{}],"a":"<\u00e9\ud800` + "\xff" + `>","a":"\n"} rest`,
		`{"managedFields":[{"b":1.0,"a":"\u0041"}],"openAPIV3Schema":{"z":{},"y":null}}` + "\n",
		`{"stringData":{"managedFields":"a"}}`,
		` [ {"a" : 1} ] `, `{"a":1,}`, `[1,]`, `{"a"}`, `{"a":}`, `[}`, `{"managedFields":[`, `{1:2}`, `]`, ``,
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		var want any
		wantErr := decoder.Decode(&want)
		got, length, err := decodeDocument(data)
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("%q gave the error %v, want %v", data, err, wantErr)
		}
		gotText, _ := json.Marshal(got)
		wantText, _ := json.Marshal(want)
		if err == nil && (!bytes.Equal(gotText, wantText) || int64(length) != decoder.InputOffset()) {
			t.Errorf("%q gave %s and %d, want %s and %d", data, gotText, length, wantText, decoder.InputOffset())
		}
	})
}
