// Package helmrecord reads and writes the form in which Helm stores a release, without Helm's SDK.
package helmrecord

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
)

// MaxBytes bounds a record once it is unpacked.
const MaxBytes = 64 << 20

// Unpack returns the release's JSON, which is stored as base64 of gzip.
func Unpack(stored []byte) ([]byte, error) {
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(stored)))
	if err != nil {
		return nil, err
	}
	release, err := io.ReadAll(io.LimitReader(unzipped, MaxBytes+1))
	if len(release) > MaxBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxBytes>>20)
	}
	return release, err
}

// Pack is the reverse of Unpack.
func Pack(release []byte) []byte {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, _ = writer.Write(release) // A buffer takes all.
	_ = writer.Close()
	return base64.StdEncoding.AppendEncode(nil, zipped.Bytes())
}
