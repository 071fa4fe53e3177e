package filehash

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"eddy/engine/appconfig/configtest"
	"eddy/engine/fsutil"
)

// Training runs persist digests. The largest size also passes through a background sync.
func TestDigestIsTheXXH3OfTheWrittenBytes(t *testing.T) {
	configtest.SetHome(t, t.TempDir())
	directory := t.TempDir()
	data := make([]byte, multiChunkFileSize+12345)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for _, size := range []int{0, 1, 1 << 20, len(data)} {
		writeContent := fsutil.NewBytesWriteFunc(data[:size])
		requireNoError(t, fsutil.WriteFileAtomic(filepath.Join(directory, "data"), writeContent))
		actual, err := ComputeDigest(fsutil.NewOSDirectory(directory), "data")
		if expected := fmt.Sprintf("%x", xxh3.Hash128(data[:size]).Bytes()); actual != expected || err != nil {
			t.Errorf("%d bytes: digest %q with error %v, expected %q", size, actual, err, expected)
		}
	}
}

func TestDigestDependsOnlyOnContent(t *testing.T) {
	configtest.SetHome(t, t.TempDir())
	for _, size := range []int64{1, minCachedFileSize} {
		directory := fsutil.NewOSDirectory(t.TempDir())
		writeAndDigest := func(name, firstByte string, modTimeOffset time.Duration) string {
			path := directory.JoinPath(name)
			requireNoError(t, os.WriteFile(path, []byte(firstByte), 0o600))
			requireNoError(t, os.Truncate(path, size))
			requireNoError(t, os.Chtimes(path, time.Time{}, time.Unix(1e9, 0).Add(modTimeOffset)))
			digest, err := ComputeDigest(directory, name)
			requireNoError(t, err)
			return digest
		}
		original := writeAndDigest("a", "x", 0)
		copied := writeAndDigest("b", "x", time.Minute)
		modified := writeAndDigest("a", "y", 2*time.Minute)
		if original != copied || original == modified {
			t.Errorf("%d bytes: original %s, copied %s, modified %s; expected only the last to differ",
				size, original, copied, modified)
		}
	}
}

// multiChunkFileSize spans many read-ahead chunks and a periodic sync of the writer.
const multiChunkFileSize = 64 << 20

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
