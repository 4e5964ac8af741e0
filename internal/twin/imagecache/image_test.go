package imagecache

import (
	"os"
	"path/filepath"
	"testing"
)

func TestUserIDs(t *testing.T) {
	root := t.TempDir()
	check(applyLayers(t, root, []entry{
		file("usr/passwd", "root:x:0:0::/root:/bin/sh\napp:x:1000:2000::/srv:/bin/sh\n"),
		symlink("etc/passwd", "/usr/passwd"),
		file("etc/group", "staff:x:50:\n"),
	}))
	for user, want := range map[string][2]int{
		"": {0, 0}, "app": {1000, 2000}, "1000": {1000, 2000}, "app:staff": {1000, 50}, "app:7": {1000, 7},
		"65532": {65532, 0}, "65532:65532": {65532, 65532},
	} {
		uid, gid, err := (&Image{Root: root, User: user}).UserIDs()
		if err != nil || [2]int{uid, gid} != want {
			t.Errorf("%q is %d:%d, with the error %v; want %v", user, uid, gid, err, want)
		}
	}
	_, _, err := (&Image{Root: root, User: "app:wheel"}).UserIDs()
	wantError(t, err, "unable to find group wheel")
}

func TestUserIDsReadNoFileOutside(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	check(os.WriteFile(filepath.Join(outside, "passwd"), []byte("app:x:1:1:::\n"), 0o600))
	check(applyLayers(t, root, []entry{symlink("etc", outside)}))
	_, _, err := (&Image{Root: root, User: "app"}).UserIDs()
	wantError(t, err, "unable to find user app")
	uid, _, err := (&Image{Root: root, User: "5"}).UserIDs()
	wantEqual(t, err, nil)
	wantEqual(t, uid, 5)
}
