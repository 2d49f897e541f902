package keystone

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func read(body string, header ...string) (*Login, error) {
	headers := http.Header{}
	for i := 0; i < len(header); i += 2 {
		headers.Set(header[i], header[i+1])
	}
	return ReadLogin(Recognise(http.MethodPost, "/v3/auth/tokens"), "", headers, []byte(body))
}

func withUser(user string) string {
	return `{"auth":{"identity":{"methods":["password"],"password":{"user":{` + user + `}}}}}`
}

func TestALoginThatParsersCouldDisagreeOnIsRefused(t *testing.T) {
	good := withUser(`"id":"a","password":"hunter2"`)
	for want, login := range map[string][]string{
		"repeats a key":     {withUser(`"id":"a","\u0069d":"b","password":"hunter2"`)},
		"not JSON":          {withUser(`"id":"a","password":"hunter2","x":NaN`)},
		"UTF-8":             {strings.Join(strings.Split(good, ""), "\x00")},
		"wrong type":        {withUser(`"id":"a","password":["hunter2"]`)},
		"names no user":     {withUser(`"ID":"a","password":"hunter2"`)},
		"the user's domain": {withUser(`"id":"a","name":"b","password":"hunter2"`)},
		"exceed":            {withUser(`"id":"` + strings.Repeat("a", 2000) + `"`)},
		"compressed":        {good, "Content-Encoding", "gzip"},
		"Content-Type":      {good, "Content-Type", "application/xml"},
		"is not JSON":       {`{"x":` + strings.Repeat("[", 50000) + strings.Repeat("]", 50000) + `}`},
	} {
		if _, err := read(login[0], login[1:]...); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
	}
	if login, err := read("\uFEFF"+good+"\r\n", "Content-Type", "Application/JSON; charset=UTF-8"); err != nil || login.Password != "hunter2" {
		t.Errorf("a body as Windows saves it gives %v", err)
	}
}

func TestFoldJoinsWhatABackendMay(t *testing.T) {
	for _, alike := range [][]string{
		{"bob", "BOB", "bob  ", " bob", "böb", "bo\u0308b", "ｂｏｂ", "b\u00adob", "bøb"},
		{"straße", "strase", "STRASSE"}, {"ian", "ıan", "İan"}, {"a😀", "a😎"},
		{"νικος", "ν\u0345κος", "ΝΊΚΟΣ"}, {"ᾳ", "α", "α\u0345", "αι"},
	} {
		for _, name := range alike {
			if Fold(name) != Fold(alike[0]) {
				t.Errorf("%q and %q are kept apart", name, alike[0])
			}
		}
	}
	if Fold("bob") == Fold("rob") || Fold("ci-1") == Fold("ci-2") || Fold("张三") == Fold("李四") {
		t.Error("different names are joined")
	}
}

// keystoneReads follows Python's dictionaries and auth/plugins/core.py, on another parser than the guard's.
func keystoneReads(body []byte) (s Spelling, password string, checked bool) {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\uFEFF"))))
	decoder.UseNumber()
	var document any
	_ = decoder.Decode(&document)
	at := func(path string) any {
		value := document
		for key := range strings.FieldsSeq("auth identity " + path) {
			object, _ := value.(map[string]any)
			value = object[key]
		}
		return value
	}
	user := func(path string) string {
		text, _ := at("password user " + path).(string)
		return text
	}
	switch {
	case user("name") == "":
		s.ID = user("id")
	case user("domain name") != "":
		s.Name, s.DomainName = user("name"), user("domain name")
	default:
		s.Name, s.DomainID = user("name"), user("domain id")
	}
	methods, _ := at("methods").([]any)
	return s, user("password"), slices.ContainsFunc(methods, func(method any) bool { text, _ := method.(string); return text == "password" })
}

func FuzzTheAccountIsTheOneThatKeystoneReads(f *testing.F) {
	f.Add(withUser(`"id":"a","name":"b","domain":{"id":"c","name":"d"},"password":"p\u00e9"`))
	f.Add(withUser(`"id":"a","name":"","Name":"b","password":null`))
	f.Add(`{"auth":{"identity":{"methods":["totp","p\u0061ssword"],"password":{"user":{"id":"a"}}},"scope":"unscoped"},"AUTH":{}}`)
	f.Add(`{"auth":{"identity":{"methods":["token"],"password":{"user":{"id":"a","password":"b"}}},"scope":{"system":{"all":true}}}}`)
	f.Fuzz(func(t *testing.T, body string) {
		login, err := read(body)
		if err != nil {
			return
		}
		sent := [][]byte{login.AsWritten().Body}
		if login.HasPassword {
			sent = append(sent, login.Unscoped().Body)
			if _, _, checked := keystoneReads(login.Trade("t").Body); checked {
				t.Error("the trade holds a password")
			}
		}
		for _, body := range sent {
			if s, password, checked := keystoneReads(body); checked && (!login.HasPassword || s != login.Spelling || password != login.Password) {
				t.Errorf("Keystone reads %+v and %q in %s; the guard read %+v", s, password, body, login)
			}
		}
	})
}

func TestAV2LoginWithATokenBesideItsPasswordIsRefused(t *testing.T) {
	body := `{"auth":{"token":{"id":"t"},"passwordCredentials":{"username":"bob","password":"x"}}}`
	if _, err := ReadLogin(Recognise(http.MethodPost, "/v2.0/tokens"), "", http.Header{}, []byte(body)); err == nil {
		t.Error("it was read")
	}
}
