package report

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/osproxy/osproxy/internal/buffer"
	"github.com/osproxy/osproxy/proxy/request"
)

// maxAnswer is as much of an answer as is searched for ids and names.
const maxAnswer = 1 << 20

// answerCopy keeps the start of a body as the client reads it, so that it delays nothing.
type answerCopy struct {
	io.ReadCloser
	data    []byte
	gzipped bool
}

// copyAnswer puts an answerCopy in the place of a JSON body. It returns nil for any other.
func copyAnswer(resp *http.Response) *answerCopy {
	if resp.Body == http.NoBody || !request.IsJSON(resp.Header) {
		return nil
	}
	c := &answerCopy{ReadCloser: resp.Body, gzipped: buffer.IsGzipped(resp.Header)}
	resp.Body = c
	return c
}

func (c *answerCopy) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.data = append(c.data, p[:min(n, maxAnswer-len(c.data))]...)
	return n, err
}

// resources returns what the answer describes: one resource, bare or in an envelope, or a list in an envelope.
func (c *answerCopy) resources() []Resource {
	document := c.document()
	if bare := resourcesIn(document); bare != nil {
		return bare
	}
	var envelope map[string]jsontext.Value
	if json.Unmarshal(document, &envelope) == nil && len(envelope) == 1 {
		for _, content := range envelope {
			return resourcesIn(content)
		}
	}
	return nil
}

func (c *answerCopy) document() []byte {
	if c == nil {
		return nil
	}
	if !c.gzipped {
		return c.data
	}
	plain, err := buffer.Gunzip(bytes.NewReader(c.data))
	if err != nil {
		return nil
	}
	document, _ := io.ReadAll(io.LimitReader(plain, maxAnswer)) // a part of it will not parse
	return document
}

// resourcesIn reads an object or a list of them. No field but these three is ever looked at.
func resourcesIn(value jsontext.Value) (found []Resource) {
	if value.Kind() != '[' {
		value = jsontext.Value("[" + string(value) + "]")
	}
	var list []struct {
		ID   any    `json:"id"` // Nova numbers some things
		UUID string `json:"uuid"`
		Name string `json:"name"`
	}
	if json.Unmarshal(value, &list) != nil {
		return nil
	}
	for _, item := range list {
		resource := Resource{ID: label(cmp.Or(idText(item.ID), item.UUID)), Name: label(item.Name)}
		if resource != (Resource{}) {
			found = append(found, resource)
		}
	}
	return found
}

func idText(id any) string {
	switch id := id.(type) {
	case string:
		return id
	case float64:
		return strconv.FormatFloat(id, 'f', -1, 64)
	}
	return ""
}
