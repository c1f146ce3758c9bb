package sqlexpr

import (
	"errors"

	"github.com/penstock/penstock/codec"
	"github.com/penstock/penstock/connectors"
)

// functions are those of one argument, by each name that some system has for them.
var functions = map[string]func(translator, value) (value, error){
	"length": translator.length, "char_length": translator.characters, "character_length": translator.characters,
	"octet_length": translator.bytes, "abs": translator.abs, "trim": onText("trim"), "btrim": onText("trim"),
	"ltrim": onText("ltrim"), "rtrim": onText("rtrim"),
	"lower": recased("lower"), "lcase": recased("lower"), "upper": recased("upper"), "ucase": recased("upper"),
}

func (t translator) call(name string, args []value) (value, error) {
	switch function := functions[name]; {
	case function == nil && len(args) > 1:
		v, err := t.unify(args)
		v.sql = "coalesce(" + join(args, ", ") + ")"
		return v, err
	case function == nil || len(args) != 1:
		return value{}, uses(name)
	case args[0].constant != nil:
		return value{}, errConstants
	default:
		return function(t, args[0])
	}
}

func (v value) within(function string, result codec.Type) value {
	v.sql, v.Type = function+"("+v.sql+")", result
	return v
}

func count(function string, v value) (value, error) {
	return value{sql: function + "(" + v.sql + ")", Type: codec.Type{Kind: codec.Int, Bits: 32}}, nil
}

func (t translator) length(v value) (value, error) {
	if t.from == connectors.MySQL {
		return t.bytes(v)
	}
	return t.characters(v)
}

func (t translator) characters(v value) (value, error) {
	switch {
	case v.Kind == codec.Bytes:
		return t.bytes(v)
	case v.Kind != codec.Text:
		return value{}, errTypes
	case t.to == connectors.MySQL:
		return count("char_length", v)
	}
	return count("length", v)
}

func (t translator) bytes(v value) (value, error) {
	switch {
	case v.Kind != codec.Text && v.Kind != codec.Bytes:
		return value{}, errTypes
	case v.recoded:
		return value{}, errors.New("it counts the bytes of text that changes its character set")
	}
	return count("octet_length", v)
}

func (t translator) abs(v value) (value, error) {
	if !isNumber(v.Type) {
		return value{}, errTypes
	}
	return t.widened(v).within("abs", v.Type), nil
}

func onText(function string) func(translator, value) (value, error) {
	return func(_ translator, v value) (value, error) {
		if v.Kind != codec.Text {
			return value{}, errTypes
		}
		return v.within(function, textType), nil
	}
}

func recased(function string) func(translator, value) (value, error) {
	return func(t translator, v value) (value, error) {
		if t.crossesAt(connectors.SQLite) {
			return value{}, errors.New("SQLite changes the case of ASCII letters alone")
		}
		return onText(function)(t, v)
	}
}
