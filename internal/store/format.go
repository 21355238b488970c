// Package store keeps the engine's state beyond one process: in a storage
// extension across restarts, and on a server that several collectors use.
package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/fxamacker/cbor/v2"

	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/replica"
	"github.com/otel-runguard/runguard/internal/store/wire"
)

// formatVersion goes up only when an older release would misread a record. It skips fields that it does not know.
const formatVersion = 1

var errNewer = errors.New("the state was written by a newer version of RunGuard")

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	// By default a pointer to an empty struct would be left out, and come back as nil.
	encoder = must(cbor.EncOptions{OmitEmpty: cbor.OmitEmptyGoValue}.EncMode())
	// A field path is kept as the span spelled it.
	decoder = must(cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode())
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// seal puts the version before a body and a checksum of both after it. Every
// version keeps this frame, so that any release can tell newer from damaged.
func seal(version byte, body []byte) []byte {
	sealed := append(append(make([]byte, 0, 1+len(body)+crc32.Size), version), body...)
	return binary.BigEndian.AppendUint32(sealed, crc32.Checksum(sealed, castagnoli))
}

func unseal(sealed []byte) (body []byte, err error) {
	end := len(sealed) - crc32.Size
	switch {
	case end < 1 || crc32.Checksum(sealed[:end], castagnoli) != binary.BigEndian.Uint32(sealed[end:]):
		return nil, errors.New("the checksum does not match")
	case sealed[0] > formatVersion:
		return nil, fmt.Errorf("%w (format %d, and this one reads up to %d)", errNewer, sealed[0], formatVersion)
	}
	return sealed[1:end], nil
}

// encode takes plain data, for which the encoder has no way to fail.
func encode(value any) []byte { return seal(formatVersion, must(encoder.Marshal(value))) }

func decode(sealed []byte, into any) error {
	body, err := unseal(sealed)
	if err != nil {
		return err
	}
	return decoder.Unmarshal(body, into)
}

// loadRecord returns what a decoded record holds, if that is what its name says.
func loadRecord(name string, stored *wire.Record) (replica.Saved, error) {
	value, err := stored.Load()
	if err == nil && guard.NameOf(value) != name {
		err = errors.New("it does not hold what its name says")
	}
	return replica.Saved{Name: name, Used: stored.Used, Value: value}, inRecord(name, err)
}

// decodeRecord keeps nothing of sealed.
func decodeRecord(name string, sealed []byte) (replica.Saved, error) {
	var stored wire.Record
	if err := decode(sealed, &stored); err != nil {
		return replica.Saved{}, inRecord(name, err)
	}
	return loadRecord(name, &stored)
}

func inRecord(name string, err error) error {
	if err != nil {
		return fmt.Errorf("record %q: %w", name, err)
	}
	return nil
}
