package clickhouse

import (
	"encoding/binary"
	"math"
)

// Rows holds values in the format RowBinary. Each method appends one, as append does.
type Rows []byte

// Text appends a String.
func (r Rows) Text(s string) Rows { return append(r.Array(len(s)), s...) }

// Int appends an Int64 or a UInt64.
func (r Rows) Int(n int64) Rows { return binary.LittleEndian.AppendUint64(r, uint64(n)) }

// Int32 appends an Int32.
func (r Rows) Int32(n int) Rows { return binary.LittleEndian.AppendUint32(r, uint32(n)) }

// Float appends a Float64.
func (r Rows) Float(f float64) Rows { return binary.LittleEndian.AppendUint64(r, math.Float64bits(f)) }

// Date appends a Date, which counts days from 1970.
func (r Rows) Date(days uint16) Rows { return binary.LittleEndian.AppendUint16(r, days) }

// Bool appends a UInt8.
func (r Rows) Bool(b bool) Rows {
	if b {
		return append(r, 1)
	}
	return append(r, 0)
}

// Array begins an Array, whose n values follow.
func (r Rows) Array(n int) Rows { return binary.AppendUvarint(r, uint64(n)) }
