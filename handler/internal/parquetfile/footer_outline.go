package parquetfile

import (
	"errors"
	"reflect"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	maxFooterDepth  = 32
	maxFooterList   = 100_000
	maxFooterMemory = 192 << 20

	chunkDepth = 3 // of the list of a row group's column chunks; the items of deeper lists are small
	smallItem  = 16
)

var (
	largeItem = int(reflect.TypeFor[format.ColumnChunk]().Size())

	errFooterDamaged = errors.New("the footer is damaged")
	errFooterCrowded = errors.New("the footer lists too much")
)

// outline walks a footer before it is decoded. The decoder would spend hundreds of bytes on each byte
// that opens a list item or a level of nesting, and neither a full heap nor a full stack can be survived.
type outline struct {
	thrift.Reader
	memory int // that decoding would take
}

func (o *outline) value(t thrift.Type, depth int) (err error) {
	if depth > maxFooterDepth {
		return errFooterDamaged
	}
	switch t {
	case thrift.STRUCT:
		err = o.fields(depth)
	case thrift.LIST:
		err = o.items(depth)
	case thrift.BINARY:
		_, err = o.ReadBytes()
	case thrift.I16, thrift.I32, thrift.I64:
		_, err = o.ReadInt64()
	case thrift.I8, thrift.TRUE, thrift.FALSE:
		_, err = o.ReadInt8()
	case thrift.DOUBLE:
		_, err = o.ReadFloat64()
	default:
		err = errFooterDamaged // Parquet has no maps or sets
	}
	return err
}

func (o *outline) fields(depth int) error {
	for {
		field, err := o.ReadField()
		if err != nil || field.Type == thrift.STOP {
			return err
		}
		if field.Type == thrift.TRUE || field.Type == thrift.FALSE {
			continue // the type is the value
		}
		if err := o.value(field.Type, depth+1); err != nil {
			return err
		}
	}
}

func (o *outline) items(depth int) error {
	list, err := o.ReadList()
	each := smallItem
	if depth <= chunkDepth {
		each = largeItem
	}
	for i := 0; i < int(list.Size) && err == nil; i++ {
		if o.memory += each; i == maxFooterList || o.memory > maxFooterMemory {
			return errFooterCrowded
		}
		err = o.value(list.Type, depth+1)
	}
	return err
}
