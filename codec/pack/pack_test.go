package pack

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/flowctl"
)

func TestRoundTrip(t *testing.T) {
	var p Packer
	var u Unpacker
	buffers := flowctl.Outstanding()
	for seed := range uint64(600) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			rows, columns := r.IntN(1<<r.IntN(13)), r.IntN(26)
			if seed%50 == 0 {
				rows, columns = codec.MaxRows, 4
			}
			b := randomBatch(r, randomTypes(r, columns), rows)
			defer b.Release()
			for level := None; level <= Best; level++ {
				if size := roundTrip(t, &p, &u, b, level); size > b.Size()+b.Size()/1024+100*columns+16 {
					t.Errorf("level %d packs %d bytes into %d", level, b.Size(), size)
				}
			}
		})
	}
	if leaked := flowctl.Outstanding() - buffers; leaked != 0 {
		t.Errorf("%d buffers leaked", leaked)
	}
}
