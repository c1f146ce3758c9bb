package pack

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/klauspost/compress/fse"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// Bytes are compressed a piece at a time, so no value needs scratch of its size.
const pieceBytes = 256 << 10

// How a piece is compressed.
const (
	stored = iota
	byS2
	byZstd
	byFSE
)

// content tells the packer which compressors are worth a try.
type content uint8

const (
	holdsNumbers content = iota
	holdsSymbols
	holdsText
)

// Nothing shorter repays a compressor's header.
const fewBytes = 24

func (p *Packer) writeBytes(data []byte, holds content) {
	for piece := range slices.Chunk(data, pieceBytes) {
		p.writePiece(piece, holds)
	}
}

func (p *Packer) writePiece(piece []byte, holds content) {
	start, smaller := len(p.out), false
	switch {
	case p.level == None || len(piece) < fewBytes:
	case p.level == Fast:
		smaller = p.tryPiece(byS2, piece, len(piece)-len(piece)/16)
	default:
		// FSE reaches the entropy of single bytes, and only repeats beat that.
		toBeat, entropy := len(piece)-len(piece)/64, len(piece)
		if holds != holdsNumbers {
			entropy = entropyBytes(piece)
		}
		if holds == holdsText || entropy < fewBytes || hasRepeats(piece, entropy) {
			smaller = p.tryPiece(byZstd, piece, toBeat)
		}
		if size := len(p.out) - start; entropy < toBeat && (!smaller || entropy < size) {
			if smaller {
				toBeat = size
			}
			if p.tryPiece(byFSE, piece, toBeat) {
				p.out, smaller = slices.Delete(p.out, start, start+size), true
			}
		}
	}
	if !smaller {
		p.out = append(append(p.out, stored), piece...)
	}
}

// hasRepeats reports whether a quick search for repeats in the start of a
// piece comes near to its entropy.
func hasRepeats(piece []byte, entropy int) bool {
	probe := piece[:min(len(piece), 8<<10)]
	size := s2.EstimateBlockSize(probe)
	return size > 0 && size*len(piece)/len(probe) < min(entropy*5/4, len(piece)*7/8)
}

// tryPiece writes a compressed piece if that takes fewer bytes than toBeat.
func (p *Packer) tryPiece(method byte, piece []byte, toBeat int) bool {
	const header = 4
	start := len(p.out)
	p.out = append(p.out, method, 0, 0, 0)
	switch method {
	case byS2:
		p.out = slices.Grow(p.out, s2.MaxEncodedLen(len(piece)))
		p.out = p.out[:len(p.out)+len(s2.Encode(p.out[len(p.out):cap(p.out)], piece))]
	case byZstd:
		p.out = p.zstdEncoder().EncodeAll(piece, p.out)
	case byFSE:
		if p.fse == nil {
			p.fse = &fse.Scratch{TableLog: 12}
		}
		// An error says that the piece does not suit, and comes with no bytes.
		coded, _ := fse.Compress(piece, p.fse)
		p.out = append(p.out, coded...)
	}
	size := len(p.out) - start - header
	if size == 0 || header+size >= toBeat {
		p.out = p.out[:start]
		return false
	}
	binary.LittleEndian.PutUint32(p.out[start:], uint32(size)<<8|uint32(method))
	return true
}

func (p *Packer) zstdEncoder() *zstd.Encoder {
	if p.zstd == nil {
		p.zstd = must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(pieceBytes), zstd.WithLowerEncoderMem(true), zstd.WithAllLitEntropyCompression(true)))
	}
	return p.zstd
}

// must is for constructors whose only error is a wrong option.
func must[T any](made T, err error) T {
	if err != nil {
		panic(err)
	}
	return made
}

func (u *Unpacker) readBytes(data []byte) {
	for piece := range slices.Chunk(data, pieceBytes) {
		method := u.readByte()
		if method == stored {
			copy(piece, u.next(len(piece)))
			continue
		}
		size := int(u.readByte()) | int(u.readByte())<<8 | int(u.readByte())<<16
		coded := u.next(size)
		if u.err != nil {
			return
		}
		if got, err := u.decompress(method, piece, coded); err != nil {
			u.failf("a piece does not decompress: %w", err)
		} else if len(got) != len(piece) {
			u.failf("a piece has %d bytes in place of %d", len(got), len(piece))
		} else if &got[0] != &piece[0] {
			copy(piece, got)
		}
	}
}

// decompress uses piece for its result where the library allows it.
func (u *Unpacker) decompress(method byte, piece, coded []byte) ([]byte, error) {
	switch method {
	case byS2:
		if size, err := s2.DecodedLen(coded); err != nil || size != len(piece) {
			return nil, s2.ErrCorrupt
		}
		return s2.Decode(piece, coded)
	case byZstd:
		if u.zstd == nil {
			u.zstd = must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1),
				zstd.WithDecoderMaxMemory(pieceBytes), zstd.WithDecodeAllCapLimit(true)))
		}
		return u.zstd.DecodeAll(coded, piece[:0])
	case byFSE:
		if u.fse == nil {
			u.fse = new(fse.Scratch)
		}
		u.fse.DecompressLimit = len(piece) + 1
		return fse.Decompress(coded, u.fse)
	}
	return nil, fmt.Errorf("%d is not a method", method)
}
