package postgres

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/penstock/penstock/codec"
)

const repeatsKey codec.Misfit = "repeats a key, of which jsonb would keep only the last"

// keyStacks holds *[]uint64: the hashes of the keys of the open objects.
var keyStacks = sync.Pool{New: func() any { return new([]uint64) }}

// checkJSONB refuses a valid JSON value from which jsonb would drop a member.
func checkJSONB(c *codec.Column, row int) error {
	const objectStart = 0
	stack := keyStacks.Get().(*[]uint64)
	defer keyStacks.Put(stack)
	*stack = (*stack)[:0]
	var lastString []byte
	for text, at := c.Bytes(row), 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			start := at
			for at++; text[at] != '"'; at++ {
				if text[at] == '\\' {
					at++
				}
			}
			lastString = text[start : at+1]
		case ':':
			*stack = append(*stack, keyHash(lastString)|1)
		case '{':
			*stack = append(*stack, objectStart)
		case '}':
			start := len(*stack) - 1
			for (*stack)[start] != objectStart {
				start--
			}
			keys := (*stack)[start+1:]
			slices.Sort(keys)
			if len(slices.Compact(keys)) < len(keys) {
				return repeatsKey
			}
			*stack = (*stack)[:start]
		}
	}
	return nil
}

func keyHash(quoted []byte) uint64 {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return xxh3.Hash(quoted[1 : len(quoted)-1])
	}
	var key string
	json.Unmarshal(quoted, &key) // the whole value was found valid
	return xxh3.HashString(key)
}
