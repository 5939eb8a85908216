package ownership

import (
	"bytes"
	"flag"
	"fmt"
	"go/format"
	"os"
	"reflect"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write the compiled catalogue")

func TestCompiledCatalogueIsCurrent(t *testing.T) {
	const path = "zz_generated.catalogue.go"
	file, err := readRules("catalogue.yaml")
	if err != nil {
		t.Fatal(err)
	}
	file.path = ""
	want, err := format.Source([]byte("// Code generated from catalogue.yaml. DO NOT EDIT.\n\npackage ownership\n\n" +
		"var holds, fails = true, false\n\nvar builtinRules = " + literal(reflect.ValueOf(file), true) + "\n"))
	if err == nil && *update {
		err = os.WriteFile(path, want, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
		t.Error("catalogue.yaml has changed; run go generate ./pkg/ownership")
	}
}

// literal writes a value as Go source that the linker can lay out, so that nothing runs at start-up.
func literal(v reflect.Value, typed bool) string {
	name := ""
	if typed {
		name = strings.ReplaceAll(v.Type().String(), "ownership.", "")
	}
	var parts []string
	switch v.Kind() {
	case reflect.Pointer:
		if v.Elem().Kind() == reflect.Bool {
			return map[bool]string{true: "&holds", false: "&fails"}[v.Elem().Bool()]
		} else if typed {
			return "&" + literal(v.Elem(), true)
		}
		return literal(v.Elem(), false)
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, literal(v.Index(i), false))
		}
		if strings.HasSuffix(name, "Rule") {
			return name + "{\n" + strings.Join(parts, ",\n") + ",\n}"
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if !value.IsZero() && field.Name != "line" {
				parts = append(parts, field.Name+": "+literal(value, true))
			}
		}
	default:
		return fmt.Sprintf("%#v", v)
	}
	return name + "{" + strings.Join(parts, ", ") + "}"
}
