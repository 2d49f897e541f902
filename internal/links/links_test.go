package links

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

type toProxy struct{}

func (toProxy) AppendLink(dst, link []byte) ([]byte, bool) {
	rest, ok := bytes.CutPrefix(link, []byte("https://up/"))
	if !ok {
		return dst, false
	}
	return append(append(dst, "https://proxy/"...), rest...), true
}

func rewrite(kind Kind, document string, chunk int) string {
	r := New(kind, toProxy{})
	var out, unread []byte
	for rest := document; ; {
		n := min(chunk, len(rest))
		out, unread = r.Append(out, append(bytes.Clone(unread), rest[:n]...), n == len(rest))
		if rest = rest[n:]; rest == "" {
			return string(out)
		}
		if len(unread) > MaxLink+1 {
			panic("too much is left unread")
		}
	}
}

// In these, LINK must be rewritten and DATA must not.
var documents = map[string]Kind{
	`{"servers":[{"id":9007199254740993,"links":[{"rel":"self","href":"LINK"}],"flavor":{"links":[{"href":"LINK"}]},
	  "metadata":{"links":"DATA","href":"DATA"},"image":"","x":null}],"servers_links":[{"href":"LINK"}]}`: {},
	`{"versions":{"values":[{"links":[{"href":"LINK"}]}]},"links":{"self":"LINK","next":null,"previous":"LINK"}}`:                                                {},
	` { "next" : "LINK" , "secrets" : [ { "secret_ref" : "DATA" , "name" : "a\"links\":{\"b\\" } ] , "first":"LINK"} `:                                           {},
	`{"endpoints":[{"url":"DATA","links":{"self":"LINK"}}],"token":{"catalog":[{"endpoints":[{"url":"DATA"}]}]}}`:                                                {},
	`{"stack":{"outputs":[{"output_value":{"links":[{"href":"DATA"}]}}],"links":[{"href":"LINK"}],"description":"DATA"}}`:                                        {},
	`{"metadata":{"links":{"self":"DATA"}},"output":{"links":["DATA"]},"links":["DATA",{"a":["DATA"]}]}`:                                                         {},
	`{"next":"DATA","links":"DATA","self":"/v2/images/1"}`:                                                                                                       {FlatProperties: true},
	`{"token":{"catalog":[{"endpoints":[{"url":"LINK"},{"id":"DATA","url":"LINK"}]}],"service_providers":[{"sp_url":"DATA"}]}}`:                                  {Catalog: true},
	`{"access":{"serviceCatalog":[{"endpoints":[{"publicURL":"LINK","adminURL":"LINK"}]}]},"catalog":[{"endpoints":[{"url":"LINK"}]}]}`:                          {Catalog: true},
	`{"a":[[[[[[[[[[[[[[[{"links":{"self":"DATA"}}]]]]]]]]]]]]]]],"links":{"self":"LINK"}}`:                                                                      {},
	`{"a":[{"links":{"self":"LINK"}},{"b":"},{","links":{"self":"LINK"}}],"meta":[{},{"links":{"self":"DATA"}}],"c":[{}],"extra":[1,{"links":{"self":"DATA"}}]}`: {},
	`{"id":"1","body":{"links":{"self":"DATA"}}}`:                                                                                                                {},
	`[{"links":{"self":"LINK"}},{"next":"LINK"}]`:                                                                                                                {},
	`{"links":{"self":"DATA`: {},
}

func TestOnlyLinksChangeWhereverAChunkEnds(t *testing.T) {
	const link = `https://up/a//b%2F?c=\u0026d`
	for document, kind := range documents {
		in := strings.NewReplacer("LINK", link, "DATA", link).Replace(document)
		want := strings.NewReplacer("LINK", strings.Replace(link, "up", "proxy", 1), "DATA", link).Replace(document)
		for chunk := 1; chunk <= len(in); chunk++ {
			if got := rewrite(kind, in, chunk); got != want {
				t.Fatalf("in chunks of %d:\n got %s\nwant %s", chunk, got, want)
			}
		}
	}
}

func TestEscapedSlashesAreUnderstood(t *testing.T) {
	if got := rewrite(Kind{}, `{"next":"https:\/\/up\/a","first":"https:\/\/other\/a"}`, 7); got != `{"next":"https://proxy/a","first":"https:\/\/other\/a"}` {
		t.Error(got)
	}
}

func TestHugeStringsPassWithoutBeingBuffered(t *testing.T) {
	huge := strings.Repeat(`x\\\"`, MaxLink)
	in := `{"` + huge + `":{"links":{"self":"https://up/"}},"next":"https://up/` + huge + `","first":"https://up/"}`
	for _, chunk := range []int{999, 4096, len(in)} {
		if got := rewrite(Kind{}, in, chunk); got != strings.TrimSuffix(in, `up/"}`)+`proxy/"}` {
			t.Errorf("in chunks of %d, the wrong bytes changed", chunk)
		}
	}
}

// mapDecoded is the rewriter's job, done on a decoded document.
func mapDecoded(kind Kind, value any, at position) any {
	switch value := value.(type) {
	case string:
		if mapped, ok := (toProxy{}).AppendLink(nil, []byte(value)); ok && at == link {
			return string(mapped)
		}
	case []any:
		for i := range value {
			if _, isObject := value[i].(map[string]any); isObject {
				value[i] = mapDecoded(kind, value[i], at)
			} else if at != document {
				at = data // for the rest of a mixed array
			}
		}
	case map[string]any:
		for key := range value {
			value[key] = mapDecoded(kind, value[key], kind.child(at, []byte(key)))
		}
	}
	return value
}

func FuzzOnlyLinksChange(f *testing.F) {
	for document, kind := range documents {
		f.Add(strings.NewReplacer("LINK", "https://up/a", "DATA", "https://up/b").Replace(document), uint8(3), kind.Catalog)
	}
	hardKey := regexp.MustCompile(`\\"[^"]*"\s*:|"[^"]{30,}"\s*:|\s{4}`) // its value is data
	nestedArray := regexp.MustCompile(`^\s*\[(?s:.*)\[`)                 // at the top, where its objects are documents
	f.Fuzz(func(t *testing.T, in string, chunk uint8, hasCatalog bool) {
		kind := Kind{Catalog: hasCatalog}
		out := rewrite(kind, in, int(chunk)+1)
		if whole := rewrite(kind, in, len(in)); out != whole {
			t.Fatalf("chunks give %s, the whole gives %s", out, whole)
		}
		if strings.Contains(in, `\u`) || strings.Contains(in, `\/`) || nestedArray.MatchString(in) {
			return // an escaped key is data, and an escaped link is spelled anew
		}
		if strings.ReplaceAll(out, "https://proxy/", "https://up/") != strings.ReplaceAll(in, "https://proxy/", "https://up/") {
			t.Fatalf("more than links changed: %s", out)
		}
		if hardKey.MatchString(in) {
			return
		}
		var before, after any
		if json.Unmarshal([]byte(in), &before) == nil &&
			(json.Unmarshal([]byte(out), &after) != nil || !reflect.DeepEqual(mapDecoded(kind, before, document), after)) {
			t.Fatalf("a decoder finds other links: %s", out)
		}
	})
}
